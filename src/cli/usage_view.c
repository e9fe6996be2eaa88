#include "cli/usage_view.h"

#include "cli/output.h"

#include <stdio.h>

enum unit {
    UNIT_BYTES,
    UNIT_PERCENT,
    UNIT_COUNT,
    UNIT_TEXT
};

/* A table of these ends with {0}. */
struct figure {
    const char *title, *path;
    enum unit unit;
};

static void add_figure(struct grid *grid, const struct value *stats, const struct figure *figure)
{
    struct short_text cell = int_text(int_at(stats, figure->path));
    if (figure->unit == UNIT_BYTES)
        cell = bytes_text(int_at(stats, figure->path));
    else if (figure->unit == UNIT_PERCENT)
        snprintf(cell.text, sizeof cell.text, "%.2f%%", float_at(stats, figure->path));
    grid_cells(grid, figure->unit == UNIT_TEXT ? text_at(stats, figure->path) : cell.text);
}

static bool was_measured(const struct value *stats, const struct figure *figure)
{
    vec_each (name, items_at(stats, "Measured"))
        if (text_equal(text_at(name, ""), figure->title))
            return true;
    return false;
}

static void print_measured(const char *title, const struct value *stats, const struct figure *figures)
{
    if (items_at(stats, "Measured")->len == 0)
        return;
    struct grid grid = {0};
    vec_add(&grid);
    for (const struct figure *figure = figures; figure->title; figure++)
        if (was_measured(stats, figure))
            grid_cells(&grid, figure->title);
    vec_add(&grid);
    for (const struct figure *figure = figures; figure->title; figure++)
        if (was_measured(stats, figure))
            add_figure(&grid, stats, figure);
    say_heading(title);
    grid_print(&grid);
}

void print_task_stats(const struct value *task_usage)
{
    static const struct figure memory[] = {
        {"Cache", "Cache"}, {"Max Usage", "MaxUsage"}, {"RSS", "RSS"},
        {"Swap", "Swap"},   {"Usage", "Usage"},        {0},
    };
    static const struct figure cpu[] = {
        {"Percent", "Percent", UNIT_PERCENT},
        {"System Mode", "SystemMode", UNIT_PERCENT},
        {"Throttled Periods", "ThrottledPeriods", UNIT_COUNT},
        {"Throttled Time", "ThrottledTime", UNIT_COUNT},
        {"User Mode", "UserMode", UNIT_PERCENT},
        {0},
    };
    print_measured("Memory Stats", value_at(task_usage, "ResourceUsage.MemoryStats"), memory);
    print_measured("CPU Stats", value_at(task_usage, "ResourceUsage.CpuStats"), cpu);
}

static void print_pairs(const struct value *stats, const struct figure *figures)
{
    struct grid grid = {0};
    for (const struct figure *figure = figures; figure->title; figure++) {
        grid_row(&grid, figure->title);
        add_figure(&grid, stats, figure);
    }
    grid_print_pairs(&grid);
}

static void print_each(const char *title, const struct value_items *all, const struct figure *figures)
{
    say_heading(title);
    vec_each (stats, all) {
        if (stats != all->items)
            say("\n");
        print_pairs(stats, figures);
    }
}

void print_host_stats(const struct value *host)
{
    static const struct figure cpu[] = {
        {"CPU", "CPU", UNIT_TEXT},
        {"User", "User", UNIT_PERCENT},
        {"System", "System", UNIT_PERCENT},
        {"Idle", "Idle", UNIT_PERCENT},
        {0},
    };
    static const struct figure memory[] = {
        {"Total", "Total"}, {"Available", "Available"}, {"Used", "Used"}, {"Free", "Free"}, {0},
    };
    static const struct figure disk[] = {
        {"Device", "Device", UNIT_TEXT},
        {"MountPoint", "Mountpoint", UNIT_TEXT},
        {"Size", "Size"},
        {"Used", "Used"},
        {"Available", "Available"},
        {"Used Percent", "UsedPercent", UNIT_PERCENT},
        {"Inodes Percent", "InodesUsedPercent", UNIT_PERCENT},
        {0},
    };
    if (host->kind == VALUE_NULL)
        return;
    print_each("CPU Stats", items_at(host, "CPU"), cpu);
    say_heading("Memory Stats");
    print_pairs(value_at(host, "Memory"), memory);
    print_each("Disk Stats", items_at(host, "DiskStats"), disk);
}

void print_allocation_usage(struct client *client, const struct value *allocations, int64_t mhz,
                            int64_t memory)
{
    double mhz_used = 0;
    int64_t memory_used = 0;
    vec_each (allocation, items_at(allocations, "")) {
        AUTO(value_clear) struct value usage = {0};
        if (!text_equal(text_at(allocation, "ClientStatus"), "running") ||
            client_get(client, &usage, "/v1/client/allocation/%s/stats", text_at(allocation, "ID")) < 0)
            continue;
        const struct value *held = value_at(&usage, "ResourceUsage.MemoryStats");
        mhz_used += float_at(&usage, "ResourceUsage.CpuStats.TotalTicks");
        memory_used += int_at(held, int_at(held, "RSS") ? "RSS" : "Usage");
    }
    struct grid grid = {0};
    grid_row(&grid, "CPU", "Memory");
    grid_row(&grid, mhz_of_text((int64_t)mhz_used, mhz).text, bytes_of_text(memory_used, memory).text);
    say_heading("Allocation Resource Utilization");
    grid_print(&grid);
}
