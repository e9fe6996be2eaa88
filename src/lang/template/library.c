#include "lang/template/library.h"

#include <string.h>

static const struct template_function *const for_tasks[] = {
    template_builtins,
    NULL,
};

static const struct template_function *const for_addresses[] = {template_builtins, NULL};

static const struct template_function *const *tables_of(enum template_dialect dialect)
{
    return dialect == TEMPLATE_FOR_TASKS ? for_tasks : for_addresses;
}

const struct template_function *library_find(enum template_dialect dialect, const char *name)
{
    for (const struct template_function *const *table = tables_of(dialect); *table; table++)
        for (const struct template_function *function = *table; function->name; function++)
            if (strcmp(function->name, name) == 0)
                return function;
    return NULL;
}

const char *library_suggest(enum template_dialect dialect, const char *misspelt)
{
    struct suggestion suggestion = {.word = misspelt};
    for (const struct template_function *const *table = tables_of(dialect); *table; table++)
        for (const struct template_function *function = *table; function->name; function++)
            suggestion_offer(&suggestion, function->name);
    return suggestion.best;
}
