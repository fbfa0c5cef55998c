"""fairlog's use of aiokafka beyond its documented API is in one file, and changes nothing for other users of it."""

import asyncio
import inspect
import re
import subprocess
import sys
from hashlib import sha256

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition, client, conn
from aiokafka.errors import KafkaError
from aiokafka.producer import message_accumulator, sender

from fairlog.log.internals import Producer
from tests.support.commands import ROOT

DOCUMENTED = {"aiokafka", "aiokafka.abc", "aiokafka.errors", "aiokafka.helpers"}
BUILT_ON = {
    client.AIOKafkaClient: "6a437b50",
    conn.AIOKafkaConnection._do_version_lookup: "f163772b",
    AIOKafkaConsumer.__init__: "01506f31",
    AIOKafkaProducer.__init__: "d59dba07",
    AIOKafkaProducer.stop: "43ef9714",
    message_accumulator.BatchBuilder: "8050802c",
    message_accumulator.MessageAccumulator: "9966c487",
    sender.Sender: "46ef1441",
    sender.AddPartitionsToTxnHandler: "112129b2",
}
COMPARISON = """
import importlib, logging, pkgutil, sys
import aiokafka, asyncio

def globals_now():
    loggers = {name: logging.getLogger(name) for name in ("", "asyncio", "aiokafka")}
    found = {name: (one.level, [*one.filters], [*one.handlers]) for name, one in loggers.items()}
    for module in modules:
        for name, value in vars(module).items():
            members = dict(vars(value)) if isinstance(value, type) else getattr(value, "__defaults__", None)
            found[module.__name__, name] = (id(value), members)
    return found

modules = [module for name, module in sys.modules.items() if name.startswith("aiokafka")]
before = globals_now()
import fairlog.client, fairlog.log, fairlog.service
for package in (fairlog.client, fairlog.log, fairlog.service):
    for found in pkgutil.iter_modules(package.__path__):
        importlib.import_module(f"{package.__name__}.{found.name}")
after = globals_now()
print([name for name in before if before[name] != after[name]])
"""


def test_the_code_that_fairlog_overrides_is_as_it_was_when_that_was_written():
    now = {code: sha256(inspect.getsource(code).encode()).hexdigest()[:8] for code in BUILT_ON}
    assert now == BUILT_ON, "aiokafka has changed: check log/internals.py against it, and then note the new digests"


async def test_a_sender_that_fails_during_a_retry_logs_no_error():
    logged, place = [], TopicPartition("topic", 0)
    asyncio.get_running_loop().set_exception_handler(lambda _, context: logged.append(context))
    producer = Producer(bytes)  # never started, so it connects to nothing
    accumulator = producer._message_accumulator
    sent = await accumulator.add_batch(producer.create_batch(), place, 1)
    accumulator.reenqueue(accumulator._pop_batch(place))
    accumulator.fail_all(KafkaError())
    (outcome,) = await asyncio.gather(sent, return_exceptions=True)
    await producer.abandon()
    assert (type(outcome), logged) == (KafkaError, [])


def test_no_other_file_imports_an_undocumented_module():
    importers = {
        path.name
        for path in (ROOT / "services").rglob("*.py")
        if set(re.findall(r"(?:from|import) (aiokafka[\w.]*)", path.read_text())) - DOCUMENTED
    }
    assert importers == {"internals.py"}


def test_importing_fairlog_changes_nothing_in_the_library_and_no_logger():
    result = subprocess.run([sys.executable, "-c", COMPARISON], capture_output=True, text=True)
    assert result.stdout == "[]\n", result.stderr
