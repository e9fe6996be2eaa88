/* Does what the `telemetry` block says. Only with a sink is there any periodic work. */
#pragma once

struct agent_parts;
struct hcl_body;
struct hcl_decoder;
struct telemetry_part;

/* Reports each setting of the block that cannot be honoured. `object` is its struct telemetry_config. */
void telemetry_config_check(struct hcl_decoder *decoder, const struct hcl_body *body, void *object);

/* Also gives parts->api its telemetry. */
struct telemetry_part *telemetry_part_start(struct agent_parts *parts);
/* Right after the node is freed. Accepts NULL. */
void telemetry_part_stop(struct telemetry_part *part);
