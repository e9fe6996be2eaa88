#include "fuzz/fuzz.h"

#include "model/rights.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(free_text) char *text = mem_dup(data, size);
    AUTO(grant_clear) struct grant grant = {0};
    strmap_set(&grant.policies, "fuzz", text);
    AUTO(unref_record) struct rights *rights = rights_new(&grant);
    rights_allow_variable(rights, "dev-1", "project/a", CAN_READ);
    rights_reach_namespace(rights, "default");
    return 0;
}
