#pragma once

/* For a command that reports a failure: a line on where to learn more. The name is quoted for a shell. */
void mention_why(const char *namespace, const char *name);
