package main

import "fmt"

// completionCommand has the shell call the binary itself for candidates, with the line in COMP_LINE.
type completionCommand struct {
	Shell string `arg:"" optional:"" enum:"bash,zsh,fish" default:"bash" help:"One of ${enum}."`
}

func (c *completionCommand) Run() error {
	script := "complete -o default -C vacancy vacancy"
	switch c.Shell {
	case "zsh":
		script = "autoload -U +X bashcompinit && bashcompinit\n" + script
	case "fish":
		script = `complete -c vacancy -a '(env COMP_LINE=(commandline -cp) vacancy)'`
	}
	_, err := fmt.Println(script)
	return err
}
