#include "base/signals.h"

#include "base/text.h"

#include <signal.h>
#include <string.h>

int signal_number(const char *name)
{
    int64_t given;
    if (text_to_int(name, &given))
        return given > 0 && given <= SIGRTMAX ? (int)given : 0;

    AUTO(free_text) char *upper = text_upper(text_dup(text_or_empty(name)));
    const char *bare = text_or(text_after(upper, "SIG"), upper);
    if (text_equal(bare, "IOT"))
        return SIGABRT;
    if (text_equal(bare, "IO"))
        return SIGPOLL;
    for (int number = 1; number < SIGRTMIN; number++)
        if (sigabbrev_np(number) && text_equal(bare, sigabbrev_np(number)))
            return number;
    return 0;
}
