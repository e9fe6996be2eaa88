/* HCL, the language of job files and configuration: text in, values out. See docs/hcl.md. */
#pragma once

#include "base/error.h"
#include "base/nanos.h"
#include "base/text.h"
#include "lang/hcl/body.h"

enum {
    HCL_FILE_MAX = 1 << 20,
    HCL_STEPS_MAX = 10 * 1000 * 1000,
    HCL_MEMORY_MAX = 96 << 20,
};

enum hcl_path_kind {
    HCL_PATH_MISSING,
    HCL_PATH_FILE,
    HCL_PATH_DIRECTORY,
    HCL_PATH_OTHER
};

/* The world outside the file. A function that needs a member which is NULL fails, and says that it is
 * not available here. The callbacks run during hcl_read, and never after. */
struct hcl_host {
    const char *working_directory; /* For abspath(). The callbacks take relative paths from here. */
    const char *home;              /* For pathexpand(). */
    /* These two have the signatures of file_read and directory_list. */
    int (*read_file)(const char *path, size_t max_bytes, struct buf *out, struct error *err);
    int (*list_directory)(const char *path, struct strlist *names, struct error *err);
    enum hcl_path_kind (*path_kind)(const char *path);
    void (*fill_random)(void *out, size_t len); /* entropy_fill, for uuidv4() and bcrypt(). */
};

/* All borrowed. Zeroed: HCL2, no inputs, and no access to the machine. */
struct hcl_options {
    enum hcl_version version;
    struct hcl_host host;

    /* Values for HCL2 `variable` blocks, weakest first. */
    const char *const *environment; /* As `environ`; only NOMAD_VAR_name=value counts. */
    const struct source *variable_files;
    size_t variable_file_count;
    const struct strmap *variables; /* -var name=value */
    bool allow_undeclared;          /* -hcl2-strict=false: a variable file may set more than is declared. */
};

/* Reads a file into a zeroed body, with `variable`, `variables`, `locals` and `dynamic` resolved and
 * gone. Text that starts with "{" is the JSON syntax of that version. Pass a file's bytes through
 * utf8_normalize_file first, and keep `source` alive as long as the body.
 *
 * Returns -1 if it added errors. Clear the body either way. It is worth decoding either way, too: it
 * holds what could be evaluated, and decoding reports nothing twice. */
int hcl_read(const struct source *source, const struct hcl_options *options, struct hcl_body *out,
             struct diagnostics *diagnostics);

/* The value of a flat name such as "NOMAD_PORT_http" or "attr.kernel.name", or NULL. */
typedef const char *hcl_lookup(const char *name, void *context);

/* Evaluates `text` as an HCL template, as a node does with the strings of a driver's `config`, and
 * appends the result. `env["a.b"]` and `env.a` look up "a.b" and "a"; an unknown name is an error. */
int hcl_expand(const char *text, hcl_lookup *lookup, void *context, struct buf *out, struct error *err);

/* Appends the HCL2 file in its canonical layout, or reports its syntax errors and returns -1. */
int hcl_format(const struct source *source, struct buf *out, struct diagnostics *diagnostics);
