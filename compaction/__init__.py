"""Context policies for long agent runs, in pure Python. `compaction.conversation` applies one to a message list."""
