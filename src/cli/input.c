#include "cli/input.h"

#include "base/file.h"
#include "base/json.h"
#include "base/utf8.h"
#include "cli/command.h"
#include "lang/hcl/hcl.h"
#include "model/hcl_decode.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

int read_input(const char *path, size_t max_bytes, struct buf *out, struct error *err)
{
    return text_equal(path, "-") ? file_read_all(STDIN_FILENO, max_bytes, out, err)
                                 : file_read(path, max_bytes, out, err);
}

int read_specification(const char *path, const struct type *type, void *object)
{
    AUTO(buf_clear) struct buf text = {0};
    struct error err;
    if (read_input(path, HCL_FILE_MAX, &text, &err) < 0)
        return -fail_with(&err);
    utf8_normalize_file(&text);
    struct source source = {text_equal(path, "-") ? "stdin" : path, buf_text(&text), text.len};
    AUTO(diagnostics_clear) struct diagnostics diagnostics = {0};
    AUTO(hcl_body_clear) struct hcl_body body = {0};
    if (source.text[strspn(source.text, " \t\r\n")] == '{') {
        json_decode_source(type, &source, 0, object, &diagnostics);
    } else {
        hcl_read(&source, &(struct hcl_options){.version = HCL_1}, &body, &diagnostics);
        hcl_decode(&(struct hcl_decoder){.diagnostics = &diagnostics}, &body, type, object);
    }
    AUTO(buf_clear) struct buf report = {0};
    diagnostics_render(&diagnostics, SEVERITY_ERROR, &report);
    fputs(buf_text(&report), stderr);
    return diagnostics.errors > 0 ? -1 : 0;
}
