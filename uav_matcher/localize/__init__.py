"""One frame to a fix or a named refusal."""
