/* Paths, and files as the host shows them. */
#include "lang/hcl/functions.h"

#include "base/encoding.h"
#include "base/utf8.h"
#include "lang/regex.h"

#include <ctype.h>
#include <string.h>

enum {
    STEPS_PER_SYSTEM_CALL = 100
};

/* Without empty or "." parts, and with ".." only where it cannot be resolved. */
static char *path_clean(const char *path)
{
    AUTO(free_text) char *copy = text_dup(path);
    AUTO(free_vec) struct strlist parts = {0};
    bool rooted = *path == '/';
    for (char *rest = copy, *part; (part = strsep(&rest, "/"));) {
        bool is_parent = text_equal(part, "..");
        if (is_parent && parts.len > 0 && !text_equal(parts.items[parts.len - 1], ".."))
            parts.len--;
        else if (*part && !text_equal(part, ".") && !(is_parent && rooted))
            vec_push(&parts, part);
    }
    AUTO(free_text) char *joined = strlist_join(&parts, "/");
    return text_format("%s%s", rooted ? "/" : "", rooted ? text_or_empty(joined) : text_or(joined, "."));
}

static char *path_resolve(const char *directory, const char *path)
{
    AUTO(free_text)
    char *joined = *path == '/' ? text_dup(path) : text_format("%s/%s", directory, path);
    return path_clean(joined);
}

static char *expand_home(const struct call *call, const char *path)
{
    if (path[0] != '~')
        return text_dup(path);
    if (path[1] && path[1] != '/')
        return call_fail(call, "only the current user's home, \"~/\", can be expanded");
    if (text_is_empty(call->eval->host->home))
        return call_fail(call, "no home directory is available here");
    return path_resolve(call->eval->host->home, path + 1 + strspn(path + 1, "/"));
}

/* The path that the first argument names, if this evaluation may see files at all. */
static char *host_path(const struct call *call)
{
    const struct hcl_host *host = call->eval->host;
    if (!host->read_file || !host->list_directory || !host->path_kind)
        return call_fail(call, "files are not available here");
    AUTO(free_text)
    char *path = call_spend(call, STEPS_PER_SYSTEM_CALL) ? expand_home(call, call_text(call, 0)) : NULL;
    return path ? path_clean(path) : NULL;
}

/* Takes the path, which may be NULL after an error. */
static const struct term *path_term(const struct call *call, char *path)
{
    AUTO(buf_clear) struct buf text = {path, path ? strlen(path) : 0};
    return path ? call_string(call, &text) : NULL;
}

static const struct term *run_abspath(const struct call *call)
{
    const char *directory = call->eval->host->working_directory;
    if (!directory && *call_text(call, 0) != '/')
        return call_fail(call, "no working directory is available here");
    return path_term(call, path_resolve(directory, call_text(call, 0)));
}

static const struct term *run_pathexpand(const struct call *call)
{
    return path_term(call, expand_home(call, call_text(call, 0)));
}

static const struct term *run_basename(const struct call *call)
{
    const char *path = call_text(call, 0);
    size_t end = call->args[0]->len;
    while (end > 0 && path[end - 1] == '/')
        end--;
    if (end == 0)
        return term_text(call->arena, *path ? "/" : ".");
    const char *slash = memrchr(path, '/', end);
    const char *name = slash ? slash + 1 : path;
    return term_string(call->arena, name, (size_t)(path + end - name));
}

static const struct term *run_dirname(const struct call *call)
{
    const char *path = call_text(call, 0);
    const char *slash = strrchr(path, '/');
    AUTO(free_text) char *directory = mem_dup(path, slash ? (size_t)(slash + 1 - path) : 0);
    return path_term(call, path_clean(directory));
}

static bool read_file(const struct call *call, struct buf *out)
{
    AUTO(free_text) char *path = host_path(call);
    struct error err;
    return path && (call->eval->host->read_file(path, TERM_WEIGHT_MAX, out, &err) == 0 ||
                    call_fail(call, "%s", err.message));
}

static const struct term *run_file(const struct call *call)
{
    AUTO(buf_clear) struct buf content = {0};
    if (!read_file(call, &content) || !call_spend(call, content.len / 64))
        return NULL;
    if (utf8_valid_length(buf_text(&content), strlen(buf_text(&content))) != content.len)
        return call_fail(call, "\"%s\" is not UTF-8 text; filebase64() reads any file", call_text(call, 0));
    return call_string(call, &content);
}

static const struct term *run_filebase64(const struct call *call)
{
    AUTO(buf_clear) struct buf content = {0};
    if (!read_file(call, &content))
        return NULL;
    AUTO(buf_clear) struct buf encoded = {0};
    buf_add_base64(&encoded, buf_text(&content), content.len);
    return call_string(call, &encoded);
}

static const struct term *run_fileexists(const struct call *call)
{
    AUTO(free_text) char *path = host_path(call);
    if (!path)
        return NULL;
    enum hcl_path_kind kind = call->eval->host->path_kind(path);
    if (kind != HCL_PATH_MISSING && kind != HCL_PATH_FILE)
        return call_fail(call, "\"%s\" is not a regular file", path);
    return term_bool(kind == HCL_PATH_FILE);
}

static void add_literal(char byte, struct buf *out)
{
    if (ispunct((uint8_t)byte))
        buf_add_char(out, '\\');
    buf_add_char(out, byte);
}

static char *glob_to_regex(const char *glob)
{
    struct buf out = {0};
    buf_add_text(&out, "(?s)^");
    size_t braces = 0;
    for (const char *at = glob; *at; at++) {
        bool whole_part =
            (at == glob || at[-1] == '/') && text_starts_with(at, "**") && (!at[2] || at[2] == '/');
        if (whole_part) {
            buf_add_text(&out, at[2] ? "(?:.*/)?" : ".*");
            at += at[2] ? 2 : 1;
        } else if (*at == '*' || *at == '?') {
            buf_add_text(&out, *at == '*' ? "[^/]*" : "[^/]");
        } else if (*at == '[') {
            size_t len = strcspn(at, "]");
            buf_add(&out, at, len + (at[len] != '\0'));
            at += len - (at[len] == '\0');
        } else if (*at == '{') {
            buf_add_text(&out, "(?:");
            braces++;
        } else if (braces > 0 && (*at == ',' || *at == '}')) {
            buf_add_char(&out, *at == ',' ? '|' : ')');
            braces -= *at == '}';
        } else {
            at += at[0] == '\\' && at[1];
            add_literal(*at, &out);
        }
    }
    buf_add_char(&out, '$');
    return buf_take(&out);
}

struct search {
    const struct call *call;
    const char *root;
    struct regex *regex;
    struct terms found;
};

/* `relative` is empty or ends with a slash. A directory that cannot be read holds no match. */
static bool search_directory(struct search *search, const char *relative, size_t levels)
{
    const struct call *call = search->call;
    AUTO(free_text) char *directory = path_resolve(search->root, relative);
    AUTO(strlist_clear) struct strlist names = {0};
    call->eval->host->list_directory(directory, &names, NULL);
    vec_each (name, &names) {
        AUTO(free_text) char *child = text_format("%s%s", relative, *name);
        AUTO(free_text) char *path = path_resolve(search->root, child);
        enum hcl_path_kind kind = call->eval->host->path_kind(path);
        if (!call_spend(call, STEPS_PER_SYSTEM_CALL))
            return false;
        if (kind == HCL_PATH_DIRECTORY && levels > 0) {
            AUTO(free_text) char *below = text_format("%s/", child);
            if (!search_directory(search, below, levels - 1))
                return false;
        }
        struct error err;
        uint64_t work = regex_work(search->regex);
        int matches = kind == HCL_PATH_FILE ? regex_matches(search->regex, child, &err) : 0;
        if (matches < 0)
            return call_fail(call, "the pattern takes too much work to match");
        const struct term *match = matches ? path_term(call, TAKE(child)) : &term_null;
        if (!match || !call_spend(call, regex_work(search->regex) - work))
            return false;
        if (matches)
            vec_push(&search->found, match);
    }
    return true;
}

static const struct term *run_fileset(const struct call *call)
{
    AUTO(free_text) char *root = host_path(call);
    if (!root)
        return NULL;
    AUTO(free_text) char *glob = path_clean(call_text(call, 1) + strspn(call_text(call, 1), "/"));
    AUTO(free_text) char *pattern = glob_to_regex(glob);
    AUTO(free_regex) struct regex *regex = regex_compile(pattern, NULL);
    if (!regex)
        return call_fail(call, "\"%.60s\" is not a valid pattern", call_text(call, 1));

    /* Start below the parts without wildcards, and go no deeper than the pattern reaches. */
    const char *slash = memrchr(glob, '/', strcspn(glob, "*?[{\\"));
    AUTO(free_text) char *start = mem_dup(glob, slash ? (size_t)(slash + 1 - glob) : 0);
    size_t levels = strstr(glob, "**") ? NESTING_MAX : 0;
    for (const char *at = glob + strlen(start); *at; at++)
        levels += *at == '/';
    struct search search = {call, root, regex};
    bool searched = search_directory(&search, start, levels);
    const struct term *set = searched ? term_sequence(call->arena, TERM_SET, &search.found) : NULL;
    vec_clear(&search.found);
    return set;
}

const struct function file_functions[] = {
    {"abspath", "s", run_abspath},  {"basename", "s", run_basename},     {"dirname", "s", run_dirname},
    {"file", "s", run_file},        {"filebase64", "s", run_filebase64}, {"fileexists", "s", run_fileexists},
    {"fileset", "ss", run_fileset}, {"pathexpand", "s", run_pathexpand}, {0},
};
