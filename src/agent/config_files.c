#include "agent/config_files.h"

#include "agent/config_rules.h"
#include "base/file.h"
#include "base/utf8.h"
#include "lang/hcl/hcl.h"

#include <string.h>
#include <sys/stat.h>

static void read_file(struct config_files *files, const char *path, struct agent_config *config,
                      struct diagnostics *diagnostics)
{
    struct config_file *file = NEW(struct config_file);
    vec_push(files, file);
    file->name = text_dup(path);
    struct error err;
    if (file_read(path, HCL_FILE_MAX, &file->text, &err) < 0) {
        files->some_are_unread = true;
        diagnostics_error(diagnostics, (struct span){0}, "configuration: %s", err.message);
        return;
    }
    utf8_normalize_file(&file->text);
    file->source = (struct source){file->name, buf_text(&file->text), file->text.len};
    size_t errors = diagnostics->errors;
    hcl_read(&file->source, &(struct hcl_options){.version = HCL_1}, &file->body, diagnostics);
    files->some_are_unread |= diagnostics->errors > errors;

    struct hcl_decoder decoder = {.diagnostics = diagnostics, .rules = config_rules, .merge = true};
    hcl_decode(&decoder, &file->body, &type_agent_config, config);
}

static bool is_directory(const char *path)
{
    struct stat found;
    return stat(path, &found) == 0 && S_ISDIR(found.st_mode);
}

/* Editors' backups and lock files are not. */
static bool is_config_name(const char *name)
{
    return *name != '.' && *name != '#' && (text_ends_with(name, ".hcl") || text_ends_with(name, ".json"));
}

void config_files_read(struct config_files *files, const char *path, struct agent_config *config,
                       struct diagnostics *diagnostics)
{
    if (!is_directory(path)) {
        read_file(files, path, config, diagnostics);
        return;
    }
    AUTO(strlist_clear) struct strlist names = {0};
    struct error err;
    if (directory_list(path, &names, &err) < 0) {
        files->some_are_unread = true;
        diagnostics_error(diagnostics, (struct span){0}, "configuration: %s", err.message);
        return;
    }
    size_t known = files->len;
    vec_each (name, &names) {
        AUTO(free_text)
        char *inside = text_format("%s%s%s", path, text_ends_with(path, "/") ? "" : "/", *name);
        if (is_config_name(*name) && !is_directory(inside))
            read_file(files, inside, config, diagnostics);
    }
    if (files->len == known)
        diagnostics_warn(diagnostics, (struct span){0}, "the directory \"%s\" has no .hcl or .json file",
                         path);
}

void config_files_clear(struct config_files *files)
{
    vec_each (file, files) {
        hcl_body_clear(&(*file)->body);
        buf_clear(&(*file)->text);
        free((*file)->name);
        free(*file);
    }
    vec_clear(files);
}

/* What follows a name at the start of a path, or NULL. A name may have dots of its own. */
static const char *path_after(const char *path, const char *name)
{
    const char *rest = text_after(path, name);
    return !rest || (*rest && *rest != '.' && *rest != ':') ? NULL : rest + (*rest != '\0');
}

struct search {
    struct span found;
    size_t unmatched; /* How much of the path lies beyond it. */
};

static void offer(struct search *search, const char *rest, struct span span)
{
    if (rest && strlen(rest) <= search->unmatched)
        *search = (struct search){span, strlen(rest)};
}

static void find_last(const struct hcl_body *body, const char *path, struct search *search)
{
    vec_each (attribute, &body->attributes)
        offer(search, path_after(path, attribute->name), attribute->value_span);
    vec_each (block, &body->blocks) {
        const char *rest = path_after(path, block->type);
        vec_each (label, &block->labels)
            rest = rest ? path_after(rest, label->text) : NULL;
        offer(search, rest, block->type_span);
        if (rest)
            find_last(&block->body, rest, search);
    }
}

struct span config_files_where(const struct config_files *files, const char *path)
{
    struct search search = {.unmatched = SIZE_MAX};
    vec_each (file, files)
        find_last(&(*file)->body, path, &search);
    return search.found;
}

static bool line_names_secret(const char *text, size_t number)
{
    static const char *const words[] = {"encrypt", "token", "secret", "password",       "auth ",
                                        "auth\t",  "auth=", "auth\"", "submission_url", "@"};
    for (; number > 1 && strchr(text, '\n'); number--)
        text = strchr(text, '\n') + 1;
    AUTO(free_text) char *line = text_lower(mem_dup(text, strcspn(text, "\n")));
    for (size_t i = 0; i < ARRAY_LEN(words); i++)
        if (strstr(line, words[i]))
            return true;
    return false;
}

void config_files_hide_secrets(const struct config_files *files, struct diagnostics *diagnostics)
{
    vec_each (problem, diagnostics)
        vec_each (file, files)
            if (text_equal(problem->file, (*file)->name) &&
                line_names_secret(buf_text(&(*file)->text), problem->line))
                free_text(&problem->excerpt);
}
