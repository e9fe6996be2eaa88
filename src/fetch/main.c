#include "base/json.h"
#include "fetch/fetch.h"

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    REQUEST_MAX_BYTES = 4 << 20
};

/* Both under the scratch directory, which is the working one. */
#define DOWNLOAD "download"
#define TREE "tree"

struct fetch {
    struct fetch_request request;
    struct artifact_source source;
    int root;
};

/* The one thing in the tree that the pattern names. The caller frees it. */
static char *find_in_tree(const char *pattern, struct error *err)
{
    AUTO(free_text) char *inside = path_normalize(pattern);
    AUTO(free_text) char *whole = text_format(TREE "/%s", text_or_empty(inside));
    AUTO(globfree) glob_t found = {0};
    AUTO(free_text) char *tree = realpath(TREE, NULL);
    if (inside && tree && glob(whole, 0, NULL, &found) == 0 && found.gl_pathc == 1) {
        AUTO(free_text) char *real = realpath(found.gl_pathv[0], NULL);
        if (path_is_within(real, tree))
            return TAKE(real);
    }
    error_set(err, "\"%s\" must name exactly one thing in what was fetched", pattern);
    return NULL;
}

static char *only_file(struct error *err)
{
    AUTO(strlist_clear) struct strlist names = {0};
    if (directory_list(TREE, &names, err) < 0)
        return NULL;
    if (names.len == 1)
        return text_format(TREE "/%s", names.items[0]);
    error_set(err, "mode = \"file\" needs exactly one file, and there are %zu things", names.len);
    return NULL;
}

static int install(const struct fetch *fetch, struct error *err)
{
    const struct task_artifact *artifact = &fetch->request.artifact;
    const char *subdirectory = fetch->source.subdirectory;
    bool wants_file = artifact->mode == ARTIFACT_FILE;
    AUTO(free_text)
    char *chosen = subdirectory ? find_in_tree(subdirectory, err)
                   : wants_file ? only_file(err)
                                : text_dup(TREE);
    if (!chosen)
        return -1;
    const char *destination = text_or_empty(artifact->destination);
    return (wants_file ? fetch_install_file : fetch_install_tree)(chosen, fetch->root, destination, err);
}

/* What a download that is no archive, or only a compressed stream, is called in the tree. */
static char *name_of_file(const struct fetch *fetch, struct error *err)
{
    if (fetch->request.artifact.mode == ARTIFACT_FILE)
        return text_dup("file");
    AUTO(free_text) char *name = text_dup(fetch->source.file_name);
    char *dot = strrchr(name, '.');
    if (dot && fetch->source.archive && text_equal(dot + 1, fetch->source.archive))
        *dot = 0;
    if (fetch->request.artifact.mode == ARTIFACT_DIR)
        error_set(err, "mode = \"dir\" needs an archive or a repository");
    else if (!*name || strchr(name, '/') || text_equal(name, ".") || text_equal(name, ".."))
        error_set(err, "the source names no file: add the option filename, or use mode = \"file\"");
    else
        return TAKE(name);
    return NULL;
}

static int download_into_tree(const struct fetch *fetch, struct error *err)
{
    const struct artifact_source *source = &fetch->source;
    bool has_entries = source->archive && artifact_archive_has_entries(source->archive);
    AUTO(free_text) char *name = has_entries ? NULL : name_of_file(fetch, err);
    if (!has_entries && !name)
        return -1;
    AUTO(close_fd) int tree = mkdir(TREE, 0755) < 0 ? -1 : open(TREE, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO(close_fd) int file = tree < 0 ? -1 : open(DOWNLOAD, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (file < 0)
        return error_errno(err, "prepare \"%s\"", fetch->request.scratch);
    const struct strmap *headers = &fetch->request.artifact.headers;
    if (fetch_http(source->url, headers, fetch->request.max_download_bytes, file, err) < 0 ||
        fetch_verify(source, headers, file, err) < 0)
        return -1;
    if (source->archive)
        return fetch_unpack(file, name, tree, &fetch->request, err);
    return renameat(AT_FDCWD, DOWNLOAD, tree, name) < 0 ? error_errno(err, "name it \"%s\"", name) : 0;
}

static int read_request(struct fetch *fetch, struct error *err)
{
    AUTO(buf_clear) struct buf input = {0};
    struct fetch_request *request = &fetch->request;
    if (file_read_all(STDIN_FILENO, REQUEST_MAX_BYTES, &input, err) < 0 ||
        json_decode(&type_fetch_request, buf_text(&input), input.len, JSON_INTERNAL, request, err) < 0)
        return error_wrap(err, "the request");
    if (request->version != FETCH_PROTOCOL_VERSION || text_is_empty(request->root) ||
        text_is_empty(request->scratch))
        return error_set(err, "muster-fetch is not of the same version as the agent");
    fetch->root = open(request->root, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fetch->root < 0)
        return error_errno(err, "open \"%s\"", request->root);
    return artifact_source_parse(&request->artifact, &fetch->source, err);
}

static int run(struct fetch *fetch, struct error *err)
{
    const char *scratch = fetch->request.scratch;
    if (directory_remove(scratch, err) < 0) /* What an interrupted run left. */
        return -1;
    if (mkdir(scratch, 0700) < 0 || chdir(scratch) < 0)
        return error_errno(err, "make \"%s\"", scratch);
    int outcome =
        fetch->source.is_git ? fetch_git(&fetch->source, TREE, err) : download_into_tree(fetch, err);
    if (outcome == 0)
        outcome = install(fetch, err);
    directory_remove(scratch, NULL);
    return outcome;
}

/* git's own children are in the group too. */
static void end_group(UNUSED int signal)
{
    kill(getpgrp() == getpid() ? 0 : getpid(), SIGKILL);
}

int main(int argc, char **argv)
{
    if (argc > 1 || isatty(STDIN_FILENO)) {
        fprintf(stderr, "%s downloads artifacts for the muster agent, and is not meant to be run by hand.\n",
                argv[0]);
        return 2;
    }
    /* A download ends with its agent, whose successor begins it again. */
    signal(SIGTERM, end_group);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    umask(022);

    struct error err;
    struct fetch fetch = {.root = -1};
    bool failed = read_request(&fetch, &err) < 0 || run(&fetch, &err) < 0;
    if (failed)
        fprintf(stderr, "%s\n", err.message);
    close_fd(&fetch.root);
    artifact_source_clear(&fetch.source);
    type_clear(&type_fetch_request, &fetch.request);
    return failed;
}
