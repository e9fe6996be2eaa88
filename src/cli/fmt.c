/* `fmt`: the canonical layout for job files and configuration. */
#include "base/file.h"
#include "base/utf8.h"
#include "cli/command.h"
#include "cli/input.h"
#include "lang/hcl/hcl.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct formatting {
    bool check, list, write, recursive;
    bool failed;
};

static void give_up(struct formatting *formatting, const struct error *err)
{
    fail_with(err);
    formatting->failed = true;
}

/* Through any link, and with the permissions that it had. */
static int rewrite(const char *path, const struct buf *text, struct error *err)
{
    struct stat status;
    AUTO(free_text) char *target = realpath(path, NULL);
    if (!target || stat(target, &status) < 0 || access(target, W_OK) < 0)
        return error_errno(err, "cannot write \"%s\"", path);
    if (file_replace(target, buf_text(text), text->len, status.st_mode & 07777, err) < 0)
        return -1;
    if (chown(target, status.st_uid, status.st_gid) < 0 && geteuid() == 0)
        return error_errno(err, "cannot keep the owner of \"%s\"", path);
    return 0;
}

static int format_text(const char *name, const struct buf *original, struct buf *out)
{
    AUTO(diagnostics_clear) struct diagnostics diagnostics = {0};
    AUTO(buf_clear) struct buf text = {0};
    buf_add(&text, original->data, original->len);
    utf8_normalize_file(&text);
    if (hcl_format(&(struct source){name, buf_text(&text), text.len}, out, &diagnostics) == 0)
        return 0;
    buf_truncate(&text, 0);
    diagnostics_render(&diagnostics, SEVERITY_ERROR, &text);
    fputs(buf_text(&text), stderr);
    return -1;
}

static void format_file(struct formatting *formatting, const char *path)
{
    bool is_stdin = text_equal(path, "-");
    const char *name = is_stdin ? "<stdin>" : path;
    AUTO(buf_clear) struct buf before = {0};
    AUTO(buf_clear) struct buf after = {0};
    struct error err;
    if (read_input(path, HCL_FILE_MAX, &before, &err) < 0) {
        give_up(formatting, &err);
        return;
    }
    if (format_text(name, &before, &after) < 0) {
        formatting->failed = true;
        return;
    }

    bool changed = !buf_equal(&before, &after);
    if (changed && formatting->list && (!is_stdin || formatting->check))
        puts(name);
    if (formatting->check)
        formatting->failed |= changed;
    else if (is_stdin || (!formatting->write && !formatting->list))
        fputs(buf_text(&after), stdout);
    else if (changed && formatting->write && rewrite(path, &after, &err) < 0)
        give_up(formatting, &err);
}

static void format_directory(struct formatting *formatting, const char *directory)
{
    AUTO(strlist_clear) struct strlist names = {0};
    struct error err;
    if (directory_list(directory, &names, &err) < 0)
        give_up(formatting, &err);
    vec_each (name, &names) {
        AUTO(free_text)
        char *path = text_equal(directory, ".")
                         ? text_dup(*name)
                         : text_format("%s%s%s", directory, text_ends_with(directory, "/") ? "" : "/", *name);
        struct stat status;
        if (**name == '.' || lstat(path, &status) < 0)
            continue;
        if (!S_ISDIR(status.st_mode) && (text_ends_with(path, ".nomad") || text_ends_with(path, ".hcl")))
            format_file(formatting, path);
        else if (S_ISDIR(status.st_mode) && formatting->recursive)
            format_directory(formatting, path);
    }
}

static bool on_unless_refused(const struct invocation *invocation, const char *flag)
{
    return !flag_text(invocation, flag) || flag_is_on(invocation, flag);
}

static int run_fmt(const struct invocation *invocation)
{
    struct formatting formatting = {
        .check = flag_is_on(invocation, "check"),
        .list = on_unless_refused(invocation, "list"),
        .write = on_unless_refused(invocation, "write"),
        .recursive = flag_is_on(invocation, "recursive"),
    };
    if (invocation->operands.len == 0)
        format_directory(&formatting, ".");
    vec_each (path, &invocation->operands) {
        struct stat status;
        if (!text_equal(*path, "-") && stat(*path, &status) == 0 && S_ISDIR(status.st_mode))
            format_directory(&formatting, *path);
        else
            format_file(&formatting, *path);
    }
    return formatting.failed;
}

static const struct flag fmt_flags[] = {
    {"check", NULL, "Change nothing, and exit with 1 if a file is not formatted."},
    {"list", NULL, "Print the names of files that were not formatted. On by default."},
    {"write", NULL, "Replace those files. On by default. With this and -list off, print the result."},
    {"recursive", NULL, "Go into subdirectories too."},
    {0},
};

const struct command fmt_commands[] = {
    {
        .name = "fmt",
        .operands = "[PATH...]",
        .most = ANY_NUMBER,
        .summary = "Lay out job and configuration files in the canonical way",
        .details =
            "In a directory it takes the .nomad and .hcl files; the default is the current one. With \"-\" "
            "it reads standard input and prints the result. A file with a syntax error is left as it is.",
        .example = "muster fmt -check -recursive jobs/",
        .flags = {fmt_flags},
        .run = run_fmt,
    },
    {0},
};
