"""The one array engine: policies decide, problems pay, and the history records."""
