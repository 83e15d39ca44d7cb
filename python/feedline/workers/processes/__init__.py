"""Worker processes. src/executors/remote/process_executor.h sends them their work.

The trainer forks a *launcher*, which runs none of the user's code, and forks the workers. So a
worker that replaces a dead one starts from the same state as the others, and no worker depends on
a thread of the trainer.
"""
