/* Statements. */
#include "lang/template/print.h"

#include <string.h>

enum flow {
    FLOW_ON,
    FLOW_BREAK,
    FLOW_CONTINUE,
    FLOW_FAILED
};

static enum flow run_statements(struct render *r, const struct statement *first, const struct datum *dot);

static enum flow flow_after(bool success)
{
    return success ? FLOW_ON : FLOW_FAILED;
}

static enum flow run_condition(struct render *r, const struct statement *statement, const struct datum *dot)
{
    for (;; statement = statement->alternative) {
        const struct datum *value = render_pipeline(r, statement->pipeline, dot);
        if (!value)
            return FLOW_FAILED;
        if (datum_is_true(value))
            return run_statements(r, statement->body, statement->kind == STATEMENT_WITH ? value : dot);
        if (!statement->alternative)
            return run_statements(r, statement->otherwise, dot);
    }
}

static enum flow run_iteration(struct render *r, const struct statement *statement, const struct datum *over,
                               size_t at)
{
    const struct pipeline *pipeline = statement->pipeline;
    size_t count = pipeline->variable_count;
    const struct datum *item =
        datum_is_integer(over) ? datum_int(r->arena, (int64_t)at, over->type) : datum_at(over, at);
    if (count == 2) {
        const struct datum *key = over->kind == DATUM_MAP ? datum_text(r->arena, over->members[at].key)
                                                          : datum_int(r->arena, (int64_t)at, NULL);
        render_bind(r, pipeline, 0, key);
    }
    if (count > 0)
        render_bind(r, pipeline, count - 1, item);
    return render_spend(r, 1) ? run_statements(r, statement->body, item) : FLOW_FAILED;
}

static enum flow run_range(struct render *r, const struct statement *statement, const struct datum *dot)
{
    const struct datum *over = render_pipeline(r, statement->pipeline, dot);
    if (!over)
        return FLOW_FAILED;
    if (over->kind != DATUM_LIST && over->kind != DATUM_MAP && over->kind != DATUM_NOTHING &&
        over->kind != DATUM_INT)
        return flow_after(render_fail(r, "range cannot iterate over %s", datum_kind_name(over)));
    if (over->kind == DATUM_MAP && render_spend(r, over->len))
        over = datum_copy(r->arena, over); /* The body may change it. */
    size_t count = over->kind == DATUM_INT ? (size_t)MAX(over->integer, 0) : over->len;
    if (count == 0)
        return run_statements(r, statement->otherwise, dot);

    size_t outer_bindings = r->bindings.len;
    enum flow flow = FLOW_ON;
    for (size_t at = 0; at < count && flow != FLOW_BREAK && flow != FLOW_FAILED; at++) {
        flow = run_iteration(r, statement, over, at);
        r->bindings.len = outer_bindings;
    }
    return flow_after(flow != FLOW_FAILED);
}

static enum flow run_block(struct render *r, const struct statement *statement, const struct datum *dot)
{
    size_t outer_bindings = r->bindings.len;
    enum flow flow =
        statement->kind == STATEMENT_RANGE ? run_range(r, statement, dot) : run_condition(r, statement, dot);
    r->bindings.len = outer_bindings;
    return flow;
}

bool render_definition(struct render *r, const struct template *template, const char *name,
                       const struct datum *dot, struct buf *out)
{
    const struct definition *definition = dict_get(&template->definitions, name);
    if (!definition)
        return render_fail(r, "template \"%.40s\" not defined", name);
    if (r->templates_entered > NESTING_MAX)
        return render_fail(r, "templates call each other deeper than the limit of %d", NESTING_MAX);
    struct render outer = *r;
    r->template = template;
    r->function = NULL;
    r->out = out;
    r->first_binding = r->bindings.len;
    r->templates_entered++;
    vec_push(&r->bindings, (struct binding){template->dollar, dot});
    if (render_spend(r, 4 + strlen(name) / BYTES_PER_STEP))
        run_statements(r, definition->body, dot);
    r->templates_entered--;
    r->bindings.len = outer.bindings.len;
    r->first_binding = outer.first_binding;
    r->out = outer.out;
    r->function = outer.function;
    r->template = outer.template;
    r->at = outer.at;
    return !r->failed;
}

static bool run_template(struct render *r, const struct statement *statement, const struct datum *dot)
{
    dot = statement->pipeline ? render_pipeline(r, statement->pipeline, dot) : &datum_nothing;
    r->at = statement->at;
    return dot && render_definition(r, r->template, statement->text, dot, r->out);
}

static bool run_print(struct render *r, const struct statement *statement, const struct datum *dot)
{
    const struct datum *value = render_pipeline(r, statement->pipeline, dot);
    if (!value || statement->pipeline->variable_count > 0)
        return value;
    if (value->kind == DATUM_NOTHING)
        buf_add_text(r->out, "<no value>");
    else
        print_datum(r, value, r->out);
    return render_allows(r, r->out->len);
}

static enum flow run_statement(struct render *r, const struct statement *statement, const struct datum *dot)
{
    r->at = statement->at;
    if (!render_spend(r, 1))
        return FLOW_FAILED;
    switch (statement->kind) {
    case STATEMENT_TEXT:
        buf_add(r->out, statement->text, statement->len);
        return flow_after(render_allows(r, r->out->len) && render_spend(r, statement->len / BYTES_PER_STEP));
    case STATEMENT_PRINT:
        return flow_after(run_print(r, statement, dot));
    case STATEMENT_IF:
    case STATEMENT_WITH:
    case STATEMENT_RANGE:
        return run_block(r, statement, dot);
    case STATEMENT_TEMPLATE:
        return flow_after(run_template(r, statement, dot));
    case STATEMENT_BREAK:
        return FLOW_BREAK;
    case STATEMENT_CONTINUE:
        return FLOW_CONTINUE;
    }
    abort();
}

static enum flow run_statements(struct render *r, const struct statement *first, const struct datum *dot)
{
    enum flow flow = flow_after(render_descend(r));
    for (const struct statement *statement = first; statement && flow == FLOW_ON; statement = statement->next)
        flow = run_statement(r, statement, dot);
    r->depth--;
    return flow;
}

void template_result_clear(struct template_result *result)
{
    buf_clear(&result->text);
    strlist_clear(&result->missing);
    result->is_volatile = false;
}

int template_render(const struct template *template, const struct value *dot,
                    const struct template_host *host, struct template_result *result, struct error *err)
{
    static const struct template_host no_host;
    AUTO(arena_clear) struct arena arena = {0};
    struct render r = {template, host ? host : &no_host, result, err, .arena = &arena};
    render_definition(&r, template, "", dot ? datum_of_value(&arena, dot) : &datum_nothing, &result->text);
    vec_clear(&r.bindings);
    dict_clear(&r.answers);
    strlist_sort_unique(&result->missing);
    if (r.failed || result->missing.len > 0)
        buf_clear(&result->text);
    return r.failed && result->missing.len == 0 ? -1 : 0;
}
