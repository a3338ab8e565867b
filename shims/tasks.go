package shims

func taskCommands() []command { return nil }
