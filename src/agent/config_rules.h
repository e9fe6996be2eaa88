/* The parts of Nomad's configuration that no field table describes: plugin blocks, settings that mean
 * nothing here (a warning), and protections that muster cannot give (an error). */
#pragma once

#include "model/hcl_decode.h"

extern const struct hcl_rules config_rules[];
