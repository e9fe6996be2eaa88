#include "model/artifact_source.h"

#include "base/encoding.h"

#include <ctype.h>
#include <string.h>

#define AT(member) offsetof(struct fetch_request, member)
static const struct field request_fields[] = {
    {"Version", NULL, &type_int, AT(version)},
    {"Artifact", NULL, &type_task_artifact, AT(artifact)},
    {"Root", NULL, &type_string, AT(root)},
    {"Scratch", NULL, &type_string, AT(scratch)},
    {"MaxDownloadBytes", NULL, &type_uint, AT(max_download_bytes)},
    {"MaxUnpackedBytes", NULL, &type_uint, AT(max_unpacked_bytes)},
    {"MaxEntries", NULL, &type_int, AT(max_entries)},
    {0},
};
#undef AT
const struct type type_fetch_request = STRUCT_TYPE(struct fetch_request, request_fields);

/* Each before any that it ends with. */
static const char *const archives[] = {"tar.gz", "tgz", "tar.bz2", "tbz2", "tar.xz", "txz", "tar.zst",
                                       "tzst",   "tar", "zip",     "gz",   "bz2",    "xz",  "zst"};

bool artifact_archive_has_entries(const char *archive)
{
    return archive[0] == 't' || text_equal(archive, "zip");
}

void artifact_source_clear(struct artifact_source *source)
{
    char *owned[] = {source->url,          source->shown,   source->file_name,
                     source->subdirectory, source->archive, source->checksum,
                     source->ref,          source->depth,   source->ssh_key};
    for (size_t i = 0; i < ARRAY_LEN(owned); i++)
        free(owned[i]);
    *source = (struct artifact_source){0};
}

static char *unescaped(const char *text, size_t len, bool in_query)
{
    AUTO(buf_clear) struct buf out = {0};
    return url_unescape(text, len, in_query, &out) ? buf_take(&out) : mem_dup(text, len);
}

/* NULL for a parameter that goes to the server. */
static char **own_option(struct artifact_source *source, const char *name)
{
    const struct {
        const char *name;
        char **member;
        bool applies;
    } options[] = {
        {"archive", &source->archive, true},       {"checksum", &source->checksum, true},
        {"filename", &source->file_name, true},    {"ref", &source->ref, source->is_git},
        {"depth", &source->depth, source->is_git}, {"sshkey", &source->ssh_key, source->is_git},
    };
    for (size_t i = 0; i < ARRAY_LEN(options); i++)
        if (options[i].applies && text_equal(options[i].name, name))
            return options[i].member;
    return NULL;
}

/* The source's own parameters are passed on byte for byte, since they may be signed. */
static void sort_parameters(struct artifact_source *source, char *query, const struct strmap *options,
                            struct buf *passed_on)
{
    for (const char *pair; (pair = strsep(&query, "&"));) {
        size_t len = strcspn(pair, "=");
        AUTO(free_text) char *name = unescaped(pair, len, true);
        const char *value = pair + len + (pair[len] == '=');
        if (own_option(source, name))
            text_replace(own_option(source, name), unescaped(value, strlen(value), true));
        else if (*pair && !strmap_get(options, name))
            buf_printf(passed_on, "%c%s", passed_on->len > 0 ? '&' : '?', pair);
    }
    vec_each (option, options) {
        if (own_option(source, option->key)) {
            text_set(own_option(source, option->key), text_or(option->value, NULL));
            continue;
        }
        buf_add_char(passed_on, passed_on->len > 0 ? '&' : '?');
        buf_add_url_escaped(passed_on, option->key);
        buf_add_char(passed_on, '=');
        buf_add_url_escaped(passed_on, text_or_empty(option->value));
    }
}

/* "github.com/owner/name/folder" is a repository, and a folder in it. */
static char *spell_out_shorthand(const char *address)
{
    static const char *const hosts[] = {"github.com/", "gitlab.com/", "bitbucket.org/"};
    for (size_t i = 0; i < ARRAY_LEN(hosts); i++) {
        const char *owner = text_after(address, hosts[i]);
        const char *name = owner ? strchr(owner, '/') : NULL;
        if (!name)
            continue;
        const char *folder = strchrnul(name + 1, '/');
        AUTO(free_text) char *repository = mem_dup(address, (size_t)(folder - address));
        return text_format("https://%s%s%s%s", repository, text_ends_with(repository, ".git") ? "" : ".git",
                           *folder ? "//" : "", folder + strspn(folder, "/"));
    }
    return NULL;
}

/* As in git@host:path */
static bool is_ssh_shorthand(const char *address)
{
    return isalnum((uint8_t)address[0]) && !strstr(address, "://") && strchr(address, ':') &&
           strcspn(address, "@") < strcspn(address, ":/");
}

static int choose_method(struct artifact_source *source, const char *forced, const char *address,
                         struct error *err)
{
    bool is_http = text_starts_with(address, "http://") || text_starts_with(address, "https://");
    bool is_git_only = text_starts_with(address, "git://") || text_starts_with(address, "ssh://") ||
                       is_ssh_shorthand(address);
    source->is_git = forced ? text_equal(forced, "git") : is_git_only;
    if (source->is_git ? is_http || is_git_only : is_http && (!forced || text_starts_with(forced, "http")))
        return 0;
    size_t scheme_len = strstr(address, "://") ? strcspn(address, ":") : 0;
    if (scheme_len == 0 && (!forced || source->is_git))
        return error_of_kind(err, ERROR_INVALID,
                             "muster does not support artifacts that are not HTTP, HTTPS or git URLs");
    bool blames_forced = forced && !source->is_git;
    return error_of_kind(err, ERROR_INVALID,
                         "muster does not support %.*s artifacts, only HTTP, HTTPS and git",
                         blames_forced ? 20 : (int)MIN(scheme_len, 20), blames_forced ? forced : address);
}

static int choose_archive(struct artifact_source *source, const char *path, struct error *err)
{
    AUTO(free_text) char *given = TAKE(source->archive);
    bool unpacks = true;
    bool is_switch = !given || text_to_bool(given, &unpacks);
    for (size_t i = 0; i < ARRAY_LEN(archives) && unpacks && !source->is_git && !source->archive; i++) {
        AUTO(free_text) char *ending = text_format(".%s", archives[i]);
        if (is_switch ? text_ends_with(path, ending) : text_equal(given, archives[i]))
            source->archive = text_dup(archives[i]);
    }
    if (is_switch || source->archive)
        return 0;
    return error_of_kind(err, ERROR_INVALID,
                         "the option archive must be false, or a kind such as \"tar.gz\" or \"zip\"");
}

static int check_options(const struct artifact_source *source, struct error *err)
{
    int64_t depth;
    if (source->depth && (!text_to_int(source->depth, &depth) || depth < 0))
        return error_of_kind(err, ERROR_INVALID, "the option depth must be a whole number");
    if (text_starts_with(source->ref, "-"))
        return error_of_kind(err, ERROR_INVALID, "the option ref cannot start with \"-\"");
    if (source->checksum && source->is_git)
        return error_of_kind(err, ERROR_INVALID,
                             "a repository has no checksum: give a commit as the option ref");
    return 0;
}

/* Cuts the subdirectory off `address`. */
static void take_apart(struct artifact_source *source, char *address)
{
    char *host = strstr(address, "://") ? strstr(address, "://") + strlen("://") : address;
    char *split = strstr(host, "//");
    if (split) {
        *split = 0;
        source->subdirectory = text_dup(split + 2);
    }
    const char *at_sign = host > address ? memrchr(host, '@', strcspn(host, "/")) : NULL;
    source->shown = text_format("%.*s%s", (int)(host - address), address, at_sign ? at_sign + 1 : host);
    const char *slash = strrchr(host, '/');
    if (!source->file_name)
        source->file_name = slash ? unescaped(slash + 1, strlen(slash + 1), false) : text_dup("");
}

int artifact_source_parse(const struct task_artifact *artifact, struct artifact_source *out,
                          struct error *err)
{
    AUTO(free_text) char *text = text_dup(text_or_empty(artifact->source));
    char *query = text_trim(text);
    char *address = strsep(&query, "?");
    const char *forced = NULL;
    size_t word = strspn(address, "abcdefghijklmnopqrstuvwxyz0123456789");
    if (text_starts_with(address + word, "::")) {
        forced = address;
        address[word] = 0;
        address += word + 2;
    }
    AUTO(free_text) char *spelt_out = spell_out_shorthand(address);
    address = spelt_out ? spelt_out : address;
    if (choose_method(out, spelt_out && !forced ? "git" : forced, address, err) < 0)
        return -1;
    AUTO(buf_clear) struct buf parameters = {0};
    sort_parameters(out, query, &artifact->options, &parameters);
    take_apart(out, address);
    out->url = text_format("%s%s", address, buf_text(&parameters));
    return choose_archive(out, address, err) < 0 ? -1 : check_options(out, err);
}
