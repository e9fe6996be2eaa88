#include "base/encoding.h"
#include "fetch/fetch.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    QUOTED_BYTES = 600
};

/* The end of what git printed, on one line, with the URL's credentials left out. */
static int blame_git(const struct artifact_source *source, const char *command, int output, struct error *err)
{
    char text[QUOTED_BYTES + 1] = "";
    ssize_t len = pread(output, text, QUOTED_BYTES, MAX(lseek(output, 0, SEEK_END) - QUOTED_BYTES, 0));
    AUTO(buf_clear) struct buf shown = {0};
    for (const char *at = text; at < text + MAX(len, 0);) {
        const char *rest = text_after(at, source->url);
        if (rest)
            buf_add_text(&shown, source->shown);
        else
            buf_add(&shown, *at == '\n' || *at == '\r' ? " " : at, 1);
        at = rest ? rest : at + 1;
    }
    return error_set(err, "git %s failed: %s", command, buf_text(&shown));
}

/* `words` follow "git", and end with NULL. */
static int run_git(const struct artifact_source *source, const char *directory, const char *const *words,
                   struct error *err)
{
    AUTO(free_vec) VEC(const char *) argv = {0};
    vec_push(&argv, "git");
    for (const char *const *word = words; *word; word++)
        if (**word)
            vec_push(&argv, *word);
    vec_push(&argv, NULL);
    AUTO(close_fd) int output = memfd_create("git", MFD_CLOEXEC);
    AUTO(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, directory);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    pid_t pid;
    int status;
    errno = posix_spawnp(&pid, "git", &actions, NULL, (char *const *)argv.items, environ);
    if (errno != 0 || waitpid(pid, &status, 0) < 0)
        return error_errno(err, "run git, which the node must have");
    return status == 0 ? 0 : blame_git(source, words[0], output, err);
}

/* The key stays in memory. ssh reaches it through this process's descriptor, which the caller keeps. */
static int offer_key(const char *encoded, int *key, struct error *err)
{
    AUTO(buf_clear) struct buf bytes = {0};
    if (!base64_decode(encoded, strlen(encoded), &bytes))
        return error_set(err, "the option sshkey is not base64");
    *key = memfd_create("key", MFD_CLOEXEC);
    if (*key < 0 || fchmod(*key, 0400) < 0)
        return error_errno(err, "hold the key");
    AUTO(free_text)
    char *command =
        text_format("%s -o IdentitiesOnly=yes -i /proc/%d/fd/%d", getenv("GIT_SSH_COMMAND"), getpid(), *key);
    setenv("GIT_SSH_COMMAND", command, true);
    return file_write_all(*key, bytes.data, bytes.len, err);
}

int fetch_git(const struct artifact_source *source, const char *directory, struct error *err)
{
    /* Neither the source nor a submodule may read the host's files or name a program, and nobody can answer.
     */
    setenv("GIT_ALLOW_PROTOCOL", "http:https:ssh:git", true);
    setenv("GIT_TERMINAL_PROMPT", "0", true);
    setenv("GIT_SSH_COMMAND", "ssh -o BatchMode=yes", false);
    AUTO(close_fd) int key = -1;
    if (source->ssh_key && offer_key(source->ssh_key, &key, err) < 0)
        return -1;

    /* A shallow clone must know its branch or tag at once. A whole one can go to any commit afterwards. */
    bool is_shallow = source->depth && !text_equal(source->depth, "0");
    AUTO(free_text) char *depth = is_shallow ? text_format("--depth=%s", source->depth) : text_dup("");
    AUTO(free_text)
    char *branch = is_shallow && source->ref ? text_format("--branch=%s", source->ref) : text_dup("");
    const char *clone[] = {"clone", "--quiet", depth, branch, "--", source->url, directory, NULL};
    const char *checkout[] = {"checkout", "--quiet", source->ref, "--", NULL};
    const char *submodules[] = {"submodule", "--quiet", "update", "--init", "--recursive", depth, NULL};
    if (run_git(source, ".", clone, err) < 0 ||
        (source->ref && !is_shallow && run_git(source, directory, checkout, err) < 0))
        return -1;
    AUTO(free_text) char *modules = text_format("%s/.gitmodules", directory);
    return access(modules, F_OK) == 0 ? run_git(source, directory, submodules, err) : 0;
}
