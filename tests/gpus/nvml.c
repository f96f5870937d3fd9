/* A stand-in for libnvidia-ml.so.1, for NVIDIA's own Python package to call. Its state is the files in $FAKE_NVML. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OK = 0, INVALID = 2, NOT_SUPPORTED = 3, NO_PERMISSION = 4, TIMEOUT = 10, LOST = 15 };
typedef struct { char legacy[16]; unsigned domain, bus, device, ids[2]; char id[32]; } Pci;
typedef struct { long device; unsigned long long type, data; unsigned instances[2]; } Event;

static unsigned long registered;

static char *path(const char *name, long card) {
    static char text[4096];
    snprintf(text, sizeof text, card ? "%s/%s-%ld" : "%s/%s", getenv("FAKE_NVML"), name, card - 1);
    return text;
}

/* The number at that position of a file, or -1. A handle is the card's index plus one. */
static long number(const char *name, long card, unsigned position) {
    long value = -1;
    FILE *file = fopen(path(name, card), "r");
    for (unsigned n = 0; file && n <= position; n++)
        if (fscanf(file, "%ld", &value) != 1) value = -1;
    if (file) fclose(file);
    return value;
}

static int is(const char *name, long card) { return number(name, card, 0) > 0; }
#define ANSWER(statement) { if (is("lost", card)) return LOST; statement; return OK; }

int nvmlInitWithFlags(unsigned flags) {
    puts("a complaint on standard output");
    fflush(stdout);
    return is("init-error", 0) ? number("init-error", 0, 0) : OK;
}

int nvmlDeviceGetCount_v2(unsigned *count) {
    if (is("crash", 0)) _exit(139);
    while (is("hang", 0)) sleep(600);
    *count = number("count", 0, 0);
    return OK;
}

int nvmlSystemGetDriverVersion(char *text, unsigned size) { strcpy(text, "550.54.15"); return OK; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, long *handle) { long card = index + 1; ANSWER(*handle = card) }
int nvmlDeviceGetUUID(long card, char *text, unsigned size) ANSWER(sprintf(text, "GPU-%ld", card - 1))
int nvmlDeviceGetName(long card, char *text, unsigned size) ANSWER(strcpy(text, "NVIDIA A100 80GB PCIe"))
int nvmlDeviceGetMinorNumber(long card, unsigned *minor) ANSWER(*minor = number("minor", card, 0))
int nvmlDeviceGetPciInfo_v3(long card, Pci *pci) ANSWER(pci->bus = number("bus", card, 0))

int nvmlDeviceGetMemoryInfo(long card, unsigned long long *total) {
    *total = 80ULL << 30;
    return is("mig", card) ? NO_PERMISSION : OK;
}

int nvmlDeviceGetMigMode(long card, unsigned *now, unsigned *pending) {
    *now = *pending = 1;
    return is("mig", card) ? OK : NOT_SUPPORTED;
}

/* Each link is the bus of the card at its far end, or 0 for a switch. */
int nvmlDeviceGetNvLinkState(long card, unsigned link, unsigned *is_up) {
    *is_up = 1;
    return number("links", card, link) < 0 ? INVALID : OK;
}
int nvmlDeviceGetNvLinkRemoteDeviceType(long card, unsigned link, unsigned *type)
    ANSWER(*type = number("links", card, link) ? 0 : 2)
int nvmlDeviceGetNvLinkRemotePciInfo_v2(long card, unsigned link, Pci *pci)
    ANSWER(pci->bus = number("links", card, link))

int nvmlEventSetCreate(long *set) { *set = 1; return OK; }
int nvmlDeviceRegisterEvents(long card, unsigned long long types, long set)
    ANSWER(registered |= (unsigned long)(types == 8) << card)

int nvmlEventSetWait_v2(long set, Event *event, unsigned milliseconds) {
    for (long card = 1; card < 32; card++)
        if (registered >> card & 1 && is("xid", card)) {
            *event = (Event){card, 8, number("xid", card, 0)};
            return unlink(path("xid", card));
        }
    usleep(milliseconds * 1000);
    return TIMEOUT;
}
