#include "model/job_remains.h"

#include <string.h>

struct spans {
    VEC_OF(struct span);
};

static struct span line_of(const struct source *source, const struct diagnostic *diagnostic)
{
    if (!text_equal(diagnostic->file, source->name))
        return (struct span){0};
    const char *start = source->text;
    for (size_t line = 1; line < diagnostic->line && strchr(start, '\n'); line++)
        start = strchr(start, '\n') + 1;
    size_t offset = (size_t)(start - source->text);
    return (struct span){source, (uint32_t)offset, (uint32_t)(offset + strcspn(start, "\n"))};
}

static bool touches(const struct spans *spans, struct span span)
{
    vec_each (each, spans)
        if (each->source == span.source && each->start <= span.end && span.start <= each->end)
            return true;
    return false;
}

/* Adds what was not read as it was meant: failed attributes, and the header of each block with a mistake in
 * it, which is where a rule about something missing points. False if whole parts of the file were lost. */
static bool find_doubts(const struct hcl_body *body, const struct spans *mistakes, struct spans *doubts)
{
    bool has_mistake = false;
    vec_each (attribute, &body->attributes) {
        struct span whole = {attribute->name_span.source, attribute->name_span.start,
                             attribute->value_span.end};
        if (attribute->failed || touches(mistakes, whole)) {
            has_mistake = true;
            vec_push(doubts, whole);
        }
    }
    vec_each (block, &body->blocks) {
        has_mistake |= touches(mistakes, block->type_span);
        if (!find_doubts(&block->body, mistakes, doubts))
            return false;
    }
    if (has_mistake || touches(mistakes, body->span))
        vec_push(doubts, body->span);
    return !body->incomplete;
}

static int compare_places(const void *left, const void *right)
{
    const struct diagnostic *a = left, *b = right;
    int order = text_compare(a->file, b->file);
    order = order ? order : COMPARE(a->line, b->line);
    order = order ? order : COMPARE(a->column, b->column);
    return order ? order : text_compare(a->message, b->message);
}

void job_judge_remains(struct job *job, const struct job_origin *origin, struct diagnostics *diagnostics)
{
    AUTO(free_vec) struct spans mistakes = {0};
    AUTO(free_vec) struct spans doubts = {0};
    vec_each (known, diagnostics)
        if (known->severity == SEVERITY_ERROR)
            vec_push(&mistakes, line_of(&origin->source, known));
    if (!origin->job_body || origin->file.incomplete || !find_doubts(origin->job_body, &mistakes, &doubts))
        return;

    AUTO(diagnostics_clear) struct diagnostics found = {0};
    job_canonicalize(job);
    job_validate(job, origin, &found);
    vec_each (finding, &found) {
        if (finding->severity != SEVERITY_ERROR || diagnostics->errors >= DIAGNOSTICS_MAX ||
            touches(&doubts, line_of(&origin->source, finding)))
            continue;
        vec_push(diagnostics, *finding);
        diagnostics->errors++;
        *finding = (struct diagnostic){0};
    }
    vec_sort(diagnostics, compare_places);
}
