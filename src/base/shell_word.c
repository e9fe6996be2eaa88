#include "base/shell_word.h"

#include "base/buf.h"
#include "base/text.h"

#include <string.h>

char *shell_word(const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=./:,@";
    if (*word && !word[strspn(word, plain)])
        return text_dup(word);
    struct buf quoted = {0};
    buf_add_char(&quoted, '\'');
    for (; *word; word++)
        if (*word == '\'')
            buf_add_text(&quoted, "'\\''");
        else
            buf_add_char(&quoted, *word);
    buf_add_char(&quoted, '\'');
    return buf_take(&quoted);
}
