#include "keeper/account.h"

#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool parse_id(const char *text, unsigned *id)
{
    uint64_t number;
    if (!text_to_uint(text, &number) || number >= UINT32_MAX)
        return false;
    *id = (unsigned)number;
    return true;
}

static void find_groups(struct account *account)
{
    int count = 0;
    getgrouplist(account->name, account->gid, NULL, &count);
    for (int i = 0; i < count; i++)
        vec_push(&account->groups, account->gid);
    getgrouplist(account->name, account->gid, account->groups.items, &count);
}

static int find_user(const char *name, struct account *account, struct error *err)
{
    const struct passwd *entry = getpwnam(name);
    if (!entry && !parse_id(name, &account->uid))
        return error_of_kind(err, ERROR_INVALID, "user \"%s\" does not exist on this node", name);
    if (!entry)
        entry = getpwuid(account->uid);
    account->gid = entry ? entry->pw_gid : account->uid;
    if (entry) {
        account->uid = entry->pw_uid;
        account->name = text_dup(entry->pw_name);
        account->home = text_dup(entry->pw_dir);
    }
    return 0;
}

static int find_group(const char *name, struct account *account, struct error *err)
{
    const struct group *entry = getgrnam(name);
    if (entry)
        account->gid = entry->gr_gid;
    else if (!parse_id(name, &account->gid))
        return error_of_kind(err, ERROR_INVALID, "group \"%s\" does not exist on this node", name);
    return 0;
}

int account_find(const char *user, struct account *account, struct error *err)
{
    if (text_is_empty(user))
        return 0;
    AUTO(free_text) char *name = text_dup(user);
    char *group = strchr(name, ':');
    if (group)
        *group++ = '\0';
    if (find_user(name, account, err) < 0 || (group && find_group(group, account, err) < 0))
        return -1;

    account->differs = account->uid != geteuid() || (group && account->gid != getegid());
    if (account->differs && geteuid() != 0)
        return error_of_kind(err, ERROR_INVALID,
                             "only an agent that runs as root can start a task as user \"%s\"", user);
    if (account->differs && account->name)
        find_groups(account);
    return 0;
}

void account_clear(struct account *account)
{
    vec_clear(&account->groups);
    free(account->name);
    free(account->home);
    *account = (struct account){0};
}

static void replace_inherited(struct strlist *env, const char *name, const char *value)
{
    AUTO(free_text) char *prefix = text_format("%s=", name);
    vec_each (entry, env) {
        const char *given = text_after(*entry, prefix);
        if (given && text_equal(given, getenv(name)))
            text_replace(entry, text_format("%s%s", prefix, value));
        if (given)
            return;
    }
    vec_push(env, text_format("%s%s", prefix, value));
}

void account_adjust_env(const struct account *account, struct strlist *env)
{
    if (!account->differs || !account->name)
        return;
    replace_inherited(env, "USER", account->name);
    replace_inherited(env, "LOGNAME", account->name);
    replace_inherited(env, "HOME", text_or(account->home, "/"));
}

__attribute__((no_sanitize("address"))) int account_assume(const struct account *account)
{
    if (!account || !account->differs)
        return 0;
    if (syscall(SYS_setgroups, account->groups.len, account->groups.items) < 0 ||
        syscall(SYS_setresgid, account->gid, account->gid, account->gid) < 0)
        return -1;
    return (int)syscall(SYS_setresuid, account->uid, account->uid, account->uid);
}

void account_give_streams(const struct account *account, const int standard[3])
{
    for (size_t i = 0; account->differs && i < 3; i++) {
        struct stat stream;
        if (standard[i] >= 0 && fstat(standard[i], &stream) == 0 &&
            (S_ISFIFO(stream.st_mode) || isatty(standard[i])) &&
            fchown(standard[i], account->uid, (gid_t)-1) < 0)
            return; /* Writing to them works all the same. */
    }
}
