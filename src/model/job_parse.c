#include "model/job_parse.h"

#include "base/json.h"
#include "base/utf8.h"
#include "model/job_hcl.h"
#include "model/job_origin.h"
#include "model/job_remains.h"
#include "model/job_validator.h"

#include <string.h>

static const struct field wrapped_job_fields[] = {{"Job", NULL, SHARED(&type_job), 0}, {0}};
const struct type type_wrapped_job = STRUCT_TYPE(struct wrapped_job, wrapped_job_fields);

/* What the outermost keys of a JSON text say about it. */
struct json_outline {
    bool is_api_job; /* Rather than HCL in JSON's syntax, whose key is "job" in lower case. */
    bool is_wrapped;
    size_t job_start;
};

static struct json_outline outline_json(const struct source *source)
{
    struct json_outline outline = {0};
    AUTO(buf_clear) struct buf key = {0};
    struct json_reader reader;
    json_reader_start(&reader, source->text, source->len);
    if (json_peek(&reader) != JSON_OBJECT || !json_enter(&reader, JSON_OBJECT))
        return outline;
    while (json_next_key(&reader, &key)) {
        const char *name = buf_text(&key);
        outline.is_api_job |=
            text_equal(name, "Job") || text_equal_nocase(name, "ID") || text_equal_nocase(name, "TaskGroups");
        if (text_equal_nocase(name, "Job") && json_peek(&reader) == JSON_OBJECT) {
            outline.is_wrapped = true;
            outline.job_start = reader.at;
        }
        json_skip(&reader);
    }
    return outline;
}

static const struct type *type_of_key(const struct type *type, const char *key, struct suggestion *suggestion)
{
    if (type->kind == TYPE_MAP)
        return type->element;
    fields_each (field, type) {
        if (text_equal_nocase(field->json_name, key))
            return field->type;
        suggestion_offer(suggestion, field->json_name);
    }
    return NULL;
}

/* Nomad drops unknown keys, and real files have them, so they are no error. The text has been decoded. */
static void warn_of_unknown_keys(struct json_reader *reader, const struct source *source,
                                 const struct type *type, struct diagnostics *diagnostics)
{
    while (type->kind == TYPE_POINTER || type->kind == TYPE_SHARED)
        type = type->element;
    enum json_token token = json_peek(reader);
    if (type->kind == TYPE_VALUE || (token != JSON_ARRAY && token != JSON_OBJECT)) {
        json_skip(reader);
        return;
    }
    AUTO(buf_clear) struct buf key = {0};
    json_enter(reader, token);
    while (token == JSON_ARRAY && json_next_item(reader))
        warn_of_unknown_keys(reader, source, type->element, diagnostics);
    while (token == JSON_OBJECT && json_next_key(reader, &key)) {
        struct span where = {source, (uint32_t)reader->key_at, (uint32_t)(reader->key_at + key.len + 2)};
        struct suggestion suggestion = {.word = buf_text(&key)};
        const struct type *member = type_of_key(type, buf_text(&key), &suggestion);
        if (!member && type != &type_wrapped_job && json_peek(reader) != JSON_NULL)
            diagnostics_warn(diagnostics, where, "the unknown field \"%s\" is ignored%s", buf_text(&key),
                             hint_for(suggestion.best).text);
        warn_of_unknown_keys(reader, source, member ? member : &type_value, diagnostics);
    }
}

static struct job *parse_json(struct job_origin *origin, struct json_outline outline,
                              struct diagnostics *diagnostics)
{
    origin->is_json = true;
    origin->json_start = outline.job_start;
    struct wrapped_job wrapped = {0};
    if (outline.is_wrapped)
        json_decode_source(&type_wrapped_job, &origin->source, 0, &wrapped, diagnostics);
    else if (json_decode_source(SHARED(&type_job), &origin->source, 0, &wrapped.job, diagnostics) == 0 &&
             !wrapped.job)
        diagnostics_error(diagnostics, (struct span){&origin->source}, "expected a job, and found null");

    if (wrapped.job) {
        struct json_reader reader;
        json_reader_start(&reader, origin->source.text, origin->source.len);
        warn_of_unknown_keys(&reader, &origin->source, outline.is_wrapped ? &type_wrapped_job : &type_job,
                             diagnostics);
    }
    return wrapped.job;
}

/* After errors, the job holds what did fit. */
static struct job *parse_hcl(struct job_origin *origin, const struct hcl_options *options,
                             struct diagnostics *diagnostics)
{
    struct job *job = record_new(&type_job);
    hcl_body_clear(&origin->file);
    hcl_read(&origin->source, options, &origin->file, diagnostics);
    origin->job_body = job_decode_hcl(&origin->file, job, diagnostics);
    return job;
}

/* HCL1 leaves ${var.x} as text, so it "accepts" a file whose only fault is a misspelt variable. */
static bool suggest_hcl1(struct job_origin *origin, struct diagnostics *diagnostics)
{
    AUTO(diagnostics_clear) struct diagnostics ignored = {0};
    if (strstr(origin->source.text, "${var.") || strstr(origin->source.text, "${local."))
        return false;
    struct job_origin again = {.source = origin->source};
    record_unref(parse_hcl(&again, &(struct hcl_options){.version = HCL_1}, &ignored));
    hcl_body_clear(&again.file);
    if (ignored.errors == 0)
        diagnostics_error(diagnostics, (struct span){0},
                          "%s is not valid HCL2, but HCL1 accepts it: correct the above, or pass -hcl1",
                          origin->name);
    return ignored.errors == 0;
}

static struct job *parse(struct job_origin *origin, const struct job_parse_options *options,
                         struct diagnostics *diagnostics)
{
    struct json_outline outline = outline_json(&origin->source);
    if (options->format == JOB_FORMAT_JSON || (options->format == JOB_FORMAT_DETECT && outline.is_api_job))
        return parse_json(origin, outline, diagnostics);

    const char *text = origin->source.text;
    const char *carriage_return = strchr(text, '\r');
    if (carriage_return && carriage_return[1] && !strchr(text, '\n')) {
        diagnostics_error(
            diagnostics, (struct span){&origin->source, (uint32_t)(carriage_return - text)},
            "the lines end in a carriage return alone; save the file with LF or CRLF line endings");
        return NULL;
    }

    struct hcl_options hcl = options->hcl;
    hcl.version = options->format == JOB_FORMAT_HCL1 ? HCL_1 : HCL_2;
    size_t errors_before = diagnostics->errors;
    AUTO(unref_record) struct job *job = parse_hcl(origin, &hcl, diagnostics);
    if (diagnostics->errors == errors_before)
        return TAKE(job);
    if (!(hcl.version == HCL_2 && suggest_hcl1(origin, diagnostics)) && options->judges_remains)
        job_judge_remains(job, origin, diagnostics);
    return NULL;
}

struct job *job_parse(const struct source *source, const struct job_parse_options *options,
                      struct job_origin **origin_out, struct diagnostics *diagnostics)
{
    AUTO(free_job_origin) struct job_origin *origin = NEW(struct job_origin);
    origin->name = text_dup(text_or(source->name, "input"));
    if (source->len > JOB_MAX_BYTES) {
        diagnostics_error(diagnostics, (struct span){0}, "%s is larger than the limit for a job file, 1 MiB",
                          origin->name);
        return NULL;
    }
    buf_add(&origin->text, source->text, source->len);
    utf8_normalize_file(&origin->text);
    origin->source = (struct source){origin->name, buf_text(&origin->text), origin->text.len};

    struct job *job = parse(origin, options, diagnostics);
    if (job && origin_out)
        *origin_out = TAKE(origin);
    return job;
}
