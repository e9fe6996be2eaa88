/* The user that a task runs as. */
#pragma once

#include "base/error.h"
#include "base/text.h"

#include <sys/types.h>

struct account {
    bool differs; /* From ours. Otherwise the rest is not set. */
    uid_t uid;
    gid_t gid;
    VEC(gid_t) groups;
    char *name, *home;
};

/* Takes a name, a number, or either with ":group". Empty means our own. */
int account_find(const char *user, struct account *account, struct error *err);
void account_clear(struct account *account);
/* Makes USER, LOGNAME and HOME its own where they would otherwise be the agent's. */
void account_adjust_env(const struct account *account, struct strlist *env);
/* Changes the calling thread alone, so that it is safe between vfork and exec. Sets errno. */
int account_assume(const struct account *account);
/* Makes pipes and terminals among a task's standard streams its own, so that it can open /dev/stdout. */
void account_give_streams(const struct account *account, const int standard[3]);
