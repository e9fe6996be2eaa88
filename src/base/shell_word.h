/* Users' text in a command that is printed for someone to paste. */
#pragma once

/* The word itself, or in single quotes if a shell would make something else of it. The caller frees it. */
char *shell_word(const char *word);
