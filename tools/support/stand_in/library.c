/* A stand-in for the native library of Tobii's SDK. It opens no socket and no device.
 *
 * Its trackers live in a file that every process of a test maps (desk.py has the same layout), so
 * a test can plug one in, and see what a service did to it. Subscriptions belong to one process.
 * BINDING is the bit of the binding that this build serves.
 */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { TRACKERS = 4, STREAMS = 9, MAX_POINTS = 16 };
enum { GAZE = 1, TTL, TIME_SYNC, ERRORS, NOTIFICATIONS, IMAGES, POSITION, OPENNESS };
enum { ENTERED = 2, LEFT, CHANGED };
enum { OK, NO_LICENCE = 201, NOT_SUPPORTED, NO_CONNECTION = 204, BAD_PARAMETER = 209, STARTED,
       NOT_STARTED, FAILED = 214, BUSY = 216 };

typedef struct { float x, y; } Point;
typedef struct {
    char serial[32], model[32], address[64], calibration[64], licence[64];
    int32_t plugged, bindings, capabilities, refusals[STREAMS], subscriptions[STREAMS];
    int32_t calibrating, busy, sees_nobody, collect_ms, collecting, point_count;
    float rate_hz, area[14];
    Point points[MAX_POINTS];
} Tracker;
typedef struct { int32_t discovery_ms, discovery_pid; Tracker trackers[TRACKERS]; } Desk;

typedef void (*Callback)(void *data, void *context);
typedef struct { void *items; size_t count; int32_t status; } List;

static Desk *desk;
static struct { Callback volatile call; void *context; } subscribers[TRACKERS][STREAMS];

#define API(name) int tobii_research_##name
#define REACH(tracker) if (!(tracker)->plugged) return NO_CONNECTION
#define IN_CALIBRATION(tracker) REACH(tracker); if (!(tracker)->calibrating) return NOT_STARTED
#define SUBSCRIBER(tracker, stream) subscribers[(tracker) - desk->trackers][stream]

static int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static List *list_of(const void *items, size_t count, size_t size) {
    List *list = calloc(1, sizeof(List) + count * size);
    list->items = memcpy(list + 1, items, count * size);
    list->count = count;
    return list;
}

/* What the tests call. */

void stand_in_use(Desk *mapped) { desk = mapped; }
int stand_in_subscribed(Tracker *t, int stream) { return SUBSCRIBER(t, stream).call != NULL; }

void stand_in_forget(Tracker *t) {
    for (int stream = 0; stream < STREAMS; stream++) SUBSCRIBER(t, stream).call = NULL;
}

void stand_in_emit(Tracker *t, int stream, void *data) {
    Callback call = SUBSCRIBER(t, stream).call;
    if (call) call(data, SUBSCRIBER(t, stream).context);
}

/* Sends `total` samples at the tracker's rate, going round `rows`. Each is stamped as it is sent,
 * and is followed by its eye openness and by the head's position. */
void stand_in_play(Tracker *t, char *rows, size_t row_size, size_t row_count, size_t total) {
    struct { int64_t times[2]; struct { int32_t valid; float mm; } eyes[2]; } openness;
    struct { float x, y, z; int32_t valid; } head[2] = {{.55f, .5f, .5f, 1}, {.45f, .5f, .5f, 1}};
    int64_t start_ns = now_ns();
    for (size_t index = 0; index < total; index++) {
        int64_t since_ns = index * 1e9 / t->rate_hz, due_ns = start_ns + since_ns;
        struct timespec due = {due_ns / 1000000000, due_ns % 1000000000};
        while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL)) {}
        char *row = rows + index % row_count * row_size;
        openness.times[0] = since_ns / 1000;
        openness.times[1] = now_ns() / 1000;
        memcpy(row + row_size - sizeof openness.times, openness.times, sizeof openness.times);
        for (int eye = 0; eye < 2; eye++) {
            int32_t *words = (int32_t *)(row + eye * (row_size - sizeof openness.times) / 2);
            openness.eyes[eye].valid = 1;
            openness.eyes[eye].mm = words[5] ? 11 : 0; /* The gaze point's validity. */
        }
        stand_in_emit(t, GAZE, row);
        stand_in_emit(t, OPENNESS, &openness);
        stand_in_emit(t, POSITION, head);
    }
}

/* Finding and describing. */

static int is_seen(Tracker *t) { return t->plugged && t->bindings & BINDING; }

API(find_all_eyetrackers)(List **found) {
    Tracker *seen[TRACKERS];
    size_t count = 0;
    desk->discovery_pid = getpid();
    for (int waited_ms = 0; waited_ms < desk->discovery_ms; waited_ms += 10) usleep(10000);
    for (Tracker *t = desk->trackers; t < desk->trackers + TRACKERS; t++)
        if (is_seen(t)) seen[count++] = t;
    *found = list_of(seen, count, sizeof *seen);
    return OK;
}

API(get_eyetracker)(const char *address, Tracker **found) {
    for (*found = desk->trackers; *found < desk->trackers + TRACKERS; ++*found)
        if (is_seen(*found) && !strcmp((*found)->address, address)) return OK;
    return NO_CONNECTION;
}

#define TEXT(name, value) API(get_##name)(Tracker *t, char **text) { *text = strdup(value); return OK; }
TEXT(address, t->address) TEXT(serial_number, t->serial) TEXT(model, t->model)
TEXT(device_name, "") TEXT(firmware_version, "") TEXT(runtime_version, "")
TEXT(eye_tracking_mode, "Default")

#define FREE(name) void tobii_research_free_##name(void *block) { free(block); }
FREE(string) FREE(eyetrackers) FREE(eye_tracking_modes) FREE(gaze_output_frequencies)
FREE(calibration_data) FREE(screen_based_calibration_result)

API(get_sdk_version)(int32_t *parts) { memcpy(parts, (int32_t[]){0, 0, 0, BINDING}, 16); return OK; }
API(get_system_time_stamp)(int64_t *time_us) { *time_us = now_ns() / 1000; return OK; }
API(get_capabilities)(Tracker *t, int32_t *bits) { *bits = t->capabilities; return OK; }
API(get_gaze_output_frequency)(Tracker *t, float *hz) { REACH(t); *hz = t->rate_hz; return OK; }
API(set_gaze_output_frequency)(Tracker *t, float hz) { REACH(t); t->rate_hz = hz; return OK; }
API(get_all_eye_tracking_modes)(Tracker *t, List **all) { *all = list_of("", 0, 0); return OK; }

API(get_all_gaze_output_frequencies)(Tracker *t, List **all) {
    *all = list_of((float[]){60, 120, 1200}, 3, sizeof(float));
    return OK;
}

API(get_display_area)(Tracker *t, float *area) {
    REACH(t);
    memcpy(area, t->area, sizeof t->area);
    return OK;
}

static void keep(char *place, const void *data, size_t size) {
    memcpy(memset(place, 0, 64), data, size < 63 ? size : 63);
}

API(apply_licenses)(Tracker *t, const void **keys, size_t *sizes, int32_t *results, size_t count) {
    enum { EXPIRED = 4 };
    REACH(t);
    keep(t->licence, keys[0], sizes[0]);
    results[0] = strstr(t->licence, "expired") ? EXPIRED : OK;
    return OK;
}

/* Streams. */

int stand_in_subscribe(Tracker *t, int stream, Callback call, void *context) {
    REACH(t);
    t->subscriptions[stream]++;
    if (t->refusals[stream] > 0) return t->refusals[stream]--, NO_LICENCE;
    SUBSCRIBER(t, stream).context = context;
    SUBSCRIBER(t, stream).call = call;
    return OK;
}

int stand_in_unsubscribe(Tracker *t, int stream) {
    SUBSCRIBER(t, stream).call = NULL;
    REACH(t);
    return OK;
}

#define STREAM(name, stream) \
    API(subscribe_to_##name)(Tracker *t, Callback call, void *context) { \
        return stand_in_subscribe(t, stream, call, context); \
    } \
    API(unsubscribe_from_##name)(Tracker *t) { return stand_in_unsubscribe(t, stream); }
STREAM(gaze_data, GAZE) STREAM(external_signal_data, TTL) STREAM(stream_errors, ERRORS)
STREAM(notifications, NOTIFICATIONS) STREAM(user_position_guide, POSITION)
STREAM(eye_openness, OPENNESS) STREAM(time_synchronization_data, TIME_SYNC)
STREAM(eye_image, IMAGES) STREAM(eye_image_as_gif, IMAGES)
API(logging_subscribe)(void) { return OK; }
API(logging_unsubscribe)(void) { return OK; }

/* Calibration. A tracker tells every subscriber of it, the program that calibrates included. */

static int notify(Tracker *t, int32_t kind) {
    struct { int64_t time_us; int32_t kind; char value[512]; } note = {now_ns() / 1000, kind};
    stand_in_emit(t, NOTIFICATIONS, &note);
    return OK;
}

API(screen_based_calibration_enter_calibration_mode)(Tracker *t) {
    REACH(t);
    if (t->busy || t->calibrating) return t->busy ? BUSY : STARTED;
    t->calibrating = 1;
    t->point_count = 0;
    return notify(t, ENTERED);
}

API(screen_based_calibration_leave_calibration_mode)(Tracker *t) {
    IN_CALIBRATION(t);
    if (t->collecting) return BUSY;
    t->calibrating = 0;
    return notify(t, LEFT);
}

API(screen_based_calibration_collect_data)(Tracker *t, float x, float y) {
    IN_CALIBRATION(t);
    t->collecting = 1;
    for (int waited_ms = 0; waited_ms < t->collect_ms; waited_ms += 10) usleep(10000);
    t->collecting = 0;
    if (t->sees_nobody || t->point_count == MAX_POINTS) return FAILED;
    t->points[t->point_count++] = (Point){x, y};
    return OK;
}

API(screen_based_calibration_discard_data)(Tracker *t, float x, float y) {
    IN_CALIBRATION(t);
    for (int at = t->point_count - 1; at >= 0; at--)
        if (t->points[at].x == x && t->points[at].y == y) t->points[at] = t->points[--t->point_count];
    return OK;
}

/* Each point has three samples. The left eye's are 0.01, 0.03 and (not used) 0.3 to the right of
 * it, and the right eye's 0.02 below it, (not used) 0.3 below it, and invalid. */
API(screen_based_calibration_compute_and_apply)(Tracker *t, List **result) {
    typedef struct { float x, y; int32_t use; } Eye;
    static Eye samples[MAX_POINTS][6];
    struct { Point place; Eye *samples; size_t count; } points[MAX_POINTS];
    *result = list_of("", 0, 0);
    IN_CALIBRATION(t);
    if (!t->point_count) return FAILED;
    for (int at = 0; at < t->point_count; at++) {
        float x = t->points[at].x, y = t->points[at].y;
        Eye eyes[6] = {{x + .01f, y, 1}, {x, y + .02f, 1}, {x + .03f, y, 1},
                       {x, y + .3f, 0},  {x + .3f, y, 0},  {0, 0, -1}};
        points[at].place = t->points[at];
        points[at].samples = memcpy(samples[at], eyes, sizeof eyes);
        points[at].count = 3;
    }
    free(*result);
    *result = list_of(points, t->point_count, sizeof *points);
    (*result)->status = 1;
    strcpy(t->calibration, "calibration A");
    t->calibration[12] += t->point_count;
    return notify(t, CHANGED);
}

API(retrieve_calibration_data)(Tracker *t, List **data) {
    *data = list_of(t->calibration, strlen(t->calibration), 1);
    REACH(t);
    return OK;
}

API(apply_calibration_data)(Tracker *t, List *data) {
    REACH(t);
    if (data->count < 11 || memcmp(data->items, "calibration", 11)) return BAD_PARAMETER;
    keep(t->calibration, data->items, data->count);
    return notify(t, CHANGED);
}

/* TittaPy links to these, and ivt-stream never calls them. */
#define UNUSED(name) API(name)(void) { return NOT_SUPPORTED; }
UNUSED(clear_applied_licenses) UNUSED(set_device_name) UNUSED(set_display_area)
UNUSED(set_eye_tracking_mode) UNUSED(screen_based_monocular_calibration_collect_data)
UNUSED(screen_based_monocular_calibration_discard_data)
UNUSED(screen_based_monocular_calibration_compute_and_apply)
