/* Why a task was restarted and why a registry was written to, in the words that metrics, events and
 * explanations share. The names are stored and published: add to them, and never change one. */
#pragma once

#include "base/fields.h"

enum restart_cause {
    CAUSE_EXIT,
    CAUSE_OUT_OF_MEMORY,
    CAUSE_START_FAILURE, /* Of an artifact, a template, or the driver. */
    CAUSE_CHECK,
    CAUSE_TEMPLATE,
    CAUSE_VAULT,
    CAUSE_OPERATOR,
    CAUSE_REBOOT,
    CAUSE_SET_UP, /* The allocation's directories or network could not be made, or were lost. */
    CAUSE_COUNT
};

enum write_operation {
    OPERATION_REGISTER,
    OPERATION_DEREGISTER,
    OPERATION_DEREGISTER_CHECK,
    OPERATION_UPDATE_CHECK,
};

enum write_reason {
    WRITE_NEW,
    WRITE_UPDATE, /* The job changed. */
    WRITE_REPAIR,
    WRITE_WITHDRAWAL,
    WRITE_RESULT, /* Of a check that the node runs. */
};

extern const struct type type_restart_cause, type_write_operation, type_write_reason;
