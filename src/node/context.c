#include "node/context.h"

bool node_option_lists(const struct node_config *config, const char *option, const char *fallback,
                       const char *item)
{
    const char *given = strmap_get(&config->options, option);
    AUTO(strlist_clear) struct strlist items = {0};
    strlist_split(&items, given ? given : fallback, ',');
    vec_each (listed, &items)
        if (text_equal(text_trim(*listed), item))
            return true;
    return false;
}
