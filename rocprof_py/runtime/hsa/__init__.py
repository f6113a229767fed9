"""HSA: agents, queues and signals, over the driver and the command processor."""
