import pytest

from tests.docs.pages import Command, File, Script, matches, read_steps

PAGE = """
<!-- file: a.yaml -->
```yaml
kind: Node
```

```sh
make test
```

1. Within a list:

   ```console
   $ fairlog replay \\
       a.yaml  # exits 2
   one
   $ cat <<'EOF'
   $ not a command
   EOF
   ```

<!-- not run -->
```python
fragment(
```

```python
print(1)
```
"""


def test_a_page_yields_its_files_commands_and_scripts_in_order():
    steps = read_steps(PAGE)
    assert steps == [
        File("a.yaml", "kind: Node\n"),
        Command("fairlog replay \\\n    a.yaml  # exits 2\n", "one\n"),
        Command("cat <<'EOF'\n$ not a command\nEOF\n"),
        Script("print(1)\n"),
    ]
    assert [steps[1].exit_status, steps[2].exit_status] == [2, 0]


@pytest.mark.parametrize(
    ("shown", "printed", "expected"),
    [
        ("", "anything", True),
        ("a  b\n\nc", "a b \nc\n", True),
        ("a ... d", "a b c d", True),
        ("a\n...\nd", "a\nd", True),
        ("a\n...\nd", "a\nb\nc\nd", True),
        ("a ... d", "a b\nc d", False),
        ("a", "a\nb", False),
        ("a.c", "abc", False),
        ("...\nb", "a", False),
    ],
)
def test_shown_output_matches_only_what_it_shows(shown, printed, expected):
    assert matches(shown, printed) is expected
