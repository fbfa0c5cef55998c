"""The production engine in virtual time: traces under a policy, and history under another."""
