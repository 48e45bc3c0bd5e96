"""The job behind the command: from a table to an honestly evaluated model and its summary."""
