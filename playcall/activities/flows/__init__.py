"""What flows need from outside: understanding a text, and calling a webhook."""
