/* yamldecode() and yamlencode(), over libyaml's events. */
#include "lang/hcl/functions.h"

#include "lang/hcl/term_yaml.h"

#include <string.h>
#include <yaml.h>

static const struct term *run_yamldecode(const struct call *call)
{
    struct error err;
    struct term_yaml yaml = {call->arena, HCL_STEPS_MAX};
    const struct term *term = term_read_yaml(&yaml, call_text(call, 0), call->args[0]->len, &err);
    if (!call_spend(call, yaml.steps))
        return NULL;
    return term ? term : call_fail(call, "%s", err.message);
}

static int write_output(void *out, unsigned char *bytes, size_t len)
{
    buf_add(out, bytes, len);
    return ((struct buf *)out)->len <= TERM_WEIGHT_MAX;
}

static bool emit_scalar(yaml_emitter_t *emitter, const char *text, bool is_string)
{
    yaml_scalar_style_t style = !is_string           ? YAML_PLAIN_SCALAR_STYLE
                                : strchr(text, '\n') ? YAML_LITERAL_SCALAR_STYLE
                                                     : YAML_DOUBLE_QUOTED_SCALAR_STYLE;
    yaml_event_t event;
    return yaml_scalar_event_initialize(&event, NULL, NULL, (const yaml_char_t *)text, -1, 1, 1, style) &&
           yaml_emitter_emit(emitter, &event);
}

static bool emit(yaml_emitter_t *emitter, const struct term *term)
{
    if (term->kind == TERM_STRING)
        return emit_scalar(emitter, term->text, true);
    if (!term_is_collection(term)) {
        AUTO(buf_clear) struct buf text = {0};
        term_write_json(term, &text);
        return emit_scalar(emitter, text.data, false);
    }
    yaml_event_t event;
    if (term->keys)
        yaml_mapping_start_event_initialize(&event, NULL, NULL, 1, YAML_BLOCK_MAPPING_STYLE);
    else
        yaml_sequence_start_event_initialize(&event, NULL, NULL, 1, YAML_BLOCK_SEQUENCE_STYLE);
    bool written = yaml_emitter_emit(emitter, &event);
    for (size_t i = 0; written && i < term->len; i++)
        written = (!term->keys || emit_scalar(emitter, term->keys[i], true)) && emit(emitter, term->items[i]);
    event = (yaml_event_t){.type = term->keys ? YAML_MAPPING_END_EVENT : YAML_SEQUENCE_END_EVENT};
    return written && yaml_emitter_emit(emitter, &event);
}

static const struct term *run_yamlencode(const struct call *call)
{
    const struct term *term = call->args[0];
    AUTO(buf_clear) struct buf out = {0};
    AUTO(yaml_emitter_delete) yaml_emitter_t emitter;
    if (!yaml_emitter_initialize(&emitter))
        abort();
    yaml_emitter_set_output(&emitter, write_output, &out);
    yaml_emitter_set_unicode(&emitter, 1);
    yaml_event_t stream = {.type = YAML_STREAM_START_EVENT, .data.stream_start.encoding = YAML_UTF8_ENCODING};
    yaml_event_t start = {.type = YAML_DOCUMENT_START_EVENT, .data.document_start.implicit = 1};
    /* Nomad ends a document that is a bare number, bool or null with "...". */
    yaml_event_t end = {.type = YAML_DOCUMENT_END_EVENT,
                        .data.document_end.implicit = term->kind >= TERM_STRING};
    if (!call_spend(call, 100 + term->weight / 4))
        return NULL;
    if (yaml_emitter_emit(&emitter, &stream) && yaml_emitter_emit(&emitter, &start) && emit(&emitter, term) &&
        yaml_emitter_emit(&emitter, &end) && yaml_emitter_flush(&emitter))
        return call_string(call, &out);
    return call_allows(call, out.len)
               ? call_fail(call, "%s", text_or(emitter.problem, "cannot write the value"))
               : NULL;
}

const struct function yaml_functions[] = {
    {"yamldecode", "s", run_yamldecode},
    {"yamlencode", "z", run_yamlencode},
    {0},
};
