"""One command a file. Each imports what is heavy when it runs, so that --help is quick."""
