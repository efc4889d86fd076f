"""What the one command is made of: the inputs, the processes, the sections and the report."""
