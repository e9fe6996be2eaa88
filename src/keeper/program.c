#include "keeper/program.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char usual_path[] = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

static bool is_file(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode);
}

/* A link that leads out of the task's folder is run as it is, but its target is never changed. */
static void make_executable(const char *task_dir, const char *relative)
{
    AUTO(close_fd) int folder = open(task_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO(close_fd) int fd = file_open_beneath(folder, relative, O_RDONLY | O_NONBLOCK, 0, NULL);
    struct stat file;
    if (fd >= 0 && fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && (file.st_mode & 0111) == 0)
        fchmod(fd, (file.st_mode & 0777) | 0555);
}

static char *find_in_task(const char *relative, const char *task_dir)
{
    AUTO(free_text)
    char *path = text_format("%s%s%s", task_dir, text_ends_with(task_dir, "/") ? "" : "/", relative);
    if (!is_file(path))
        return NULL;
    make_executable(task_dir, relative);
    return TAKE(path);
}

static char *find_on_path(const char *command, const char *search_path)
{
    AUTO(strlist_clear) struct strlist folders = {0};
    strlist_split(&folders, search_path, ':');
    vec_each (folder, &folders) {
        AUTO(free_text) char *path = text_format("%s/%s", *folder, command);
        if (**folder == '/' && is_file(path) && access(path, X_OK) == 0)
            return TAKE(path);
    }
    return NULL;
}

static char *find_absolute(const char *command, const char *task_dir)
{
    const char *inside = text_after(command, task_dir);
    if (inside && (*inside == '/' || text_ends_with(task_dir, "/")))
        return find_in_task(inside + (*inside == '/'), task_dir);
    return is_file(command) ? text_dup(command) : NULL;
}

static char *find(const char *command, const char *task_dir, const struct strlist *env)
{
    char *path = *command == '/' ? find_absolute(command, task_dir) : NULL;
    const char *relative = command + strspn(command, "/");
    AUTO(free_text) char *in_local = text_format("local/%s", relative);
    if (path || (path = find_in_task(in_local, task_dir)) || (path = find_in_task(relative, task_dir)))
        return path;
    if (strchr(command, '/'))
        return NULL;
    vec_each (entry, env)
        if (text_starts_with(*entry, "PATH=") && (path = find_on_path(command, text_after(*entry, "PATH="))))
            return path;
    return find_on_path(command, usual_path);
}

char *program_find(const char *command, const char *task_dir, const struct strlist *env, struct error *err)
{
    command = text_or_empty(command);
    char *path = find(command, task_dir, env);
    if (!path && *command == '/')
        error_of_kind(err, ERROR_INVALID, "command \"%s\" not found", command);
    else if (!path)
        error_of_kind(err, ERROR_INVALID, "command \"%s\" not found in the task's directory or on its PATH",
                      command);
    return path;
}

int program_explain(const char *path, struct error *err)
{
    switch (errno) {
    case ENOENT:
        return error_of_kind(err, ERROR_INVALID,
                             "execute \"%s\": the interpreter that it names does not exist (has a script "
                             "Windows line endings?)",
                             path);
    case ENOEXEC:
        return error_of_kind(
            err, ERROR_INVALID,
            "execute \"%s\": it is neither a program for this machine nor a script with a #! line", path);
    case EACCES:
    case E2BIG:
        return error_of_kind(err, ERROR_INVALID, "execute \"%s\": %s", path, strerror(errno));
    default:
        return error_errno(err, "execute \"%s\"", path);
    }
}

char **program_vector(const struct strlist *list)
{
    static char empty[] = "";
    char **vector = mem_alloc(list->len + 1, sizeof *vector);
    for (size_t i = 0; i < list->len; i++)
        vector[i] = list->items[i] ? list->items[i] : empty;
    return vector;
}
