#include "lang/template/library.h"

#include <ctype.h>
#include <string.h>

static const struct template_function *const for_tasks[] = {
    template_builtins,
    template_host_functions,
    template_consul_functions,
    template_nomad_functions,
    template_text_functions,
    template_encoding_functions,
    template_number_functions,
    template_list_functions,
    template_map_functions,
    template_pattern_functions,
    template_time_functions,
    template_vault_functions,
    NULL,
};

static const struct template_function *const for_addresses[] = {template_builtins, template_address_functions,
                                                                NULL};

static const struct template_function *const *tables_of(enum template_dialect dialect)
{
    return dialect == TEMPLATE_FOR_TASKS ? for_tasks : for_addresses;
}

static const struct template_function *find_exactly(enum template_dialect dialect, const char *name)
{
    for (const struct template_function *const *table = tables_of(dialect); *table; table++)
        for (const struct template_function *function = *table; function->name; function++)
            if (strcmp(function->name, name) == 0)
                return function;
    return NULL;
}

/* sprig_mustFirst is sprig_first, unless it has a row of its own: here, both fail on bad input. */
const struct template_function *library_find(enum template_dialect dialect, const char *name)
{
    const struct template_function *function = find_exactly(dialect, name);
    const char *rest = text_after(name, "sprig_must");
    if (function || !rest || !isupper((uint8_t)*rest))
        return function;
    AUTO(free_text) char *plain = text_format("sprig_%c%s", tolower((uint8_t)*rest), rest + 1);
    return find_exactly(dialect, plain);
}

const char *library_suggest(enum template_dialect dialect, const char *misspelt)
{
    AUTO(free_text) char *prefixed = text_format("sprig_%s", misspelt);
    const struct template_function *in_sprig = find_exactly(dialect, prefixed);
    if (in_sprig)
        return in_sprig->name;
    struct suggestion suggestion = {.word = misspelt};
    for (const struct template_function *const *table = tables_of(dialect); *table; table++)
        for (const struct template_function *function = *table; function->name; function++)
            suggestion_offer(&suggestion, function->name);
    return suggestion.best;
}
