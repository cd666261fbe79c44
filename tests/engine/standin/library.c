/* The stand-in behind the vendor's C signatures. backend.py interprets the programs.
 * install.py compiles it, as a shared library or as a DLL. */
#define _DEFAULT_SOURCE
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef _WIN32
#include <direct.h>
#include <fcntl.h>
#include <windows.h>
#endif

enum { MAX_FIELDS = 128, MAX_LINE = 1 << 16 };

typedef void (*OnEntity)(void *, const char *, const char *, int, int, const char *, const char *,
                         void *);
typedef void (*OnVariable)(void *, const char *, const char *, const char *, int, const char *,
                           void *);
typedef void (*OnMessage)(int, int, const char *, const char *, int, int);
typedef bool (*OnProgress)(void *, int, int, int, void *);
typedef void (*OnRow)(int, int, int *, void **, void *);

typedef struct {
    char **lines;
    int count;
} Reply;

typedef struct {
    const char *fault;
    char **rows;
    int outputs, dimensions, count;
} Session;

static FILE *requests, *replies;

/* Like the engine's sessions, replies are never freed. */
static Reply ask(const char *action, const char *path, const char *text) {
    Reply reply = {NULL, 0};
    fprintf(requests, "%s\t%s%s", action, path, *text ? "\t" : "");
    for (; *text; text++) fputc(*text == '\n' ? '\t' : *text, requests);
    fputc('\n', requests);
    fflush(requests);
    static char line[MAX_LINE];
    for (int room = 0;;) {
        if (!fgets(line, sizeof line, replies)) abort();
        line[strlen(line) - 1] = 0;
        if (!*line) return reply;
        if (reply.count == room)
            reply.lines = realloc(reply.lines, (room = 2 * room + 8) * sizeof(char *));
        reply.lines[reply.count++] = strdup(line);
    }
}

static int split(char *line, char **fields) {
    int count = 0;
    for (fields[count++] = line; (line = strchr(line, '\t')); fields[count++] = line) *line++ = 0;
    return count;
}

static void connect_pipes(int *down, int *up) {
    close(down[0]);
    close(up[1]);
    requests = fdopen(down[1], "wb");
    replies = fdopen(up[0], "rb");
}

static const char *or_null(const char *text) { return *text ? text : NULL; }

static bool has_fault(const Session *session, const char *fault) {
    return !strcmp(session->fault, fault);
}

#ifdef _WIN32
/* A DLL is built on another system, so the backend's command line comes from the environment. */
static void start_backend(void) {
    int down[2], up[2];
    int flags = _O_BINARY | _O_NOINHERIT;
    if (_pipe(down, 1 << 16, flags) || _pipe(up, 1 << 16, flags)) abort();
    STARTUPINFOW start = {.cb = sizeof start, .dwFlags = STARTF_USESTDHANDLES};
    start.hStdInput = (HANDLE)_get_osfhandle(down[0]);
    start.hStdOutput = (HANDLE)_get_osfhandle(up[1]);
    start.hStdError = GetStdHandle(STD_ERROR_HANDLE);
    SetHandleInformation(start.hStdInput, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
    SetHandleInformation(start.hStdOutput, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
    wchar_t command[4096];
    if (!GetEnvironmentVariableW(L"STANDIN_BACKEND", command, 4096)) abort();
    PROCESS_INFORMATION backend;
    if (!CreateProcessW(NULL, command, NULL, NULL, TRUE, 0, NULL, NULL, &start, &backend)) abort();
    connect_pipes(down, up);
}
#define mkdir(path, mode) _mkdir(path)
#else
static void start_backend(void) {
    int down[2], up[2];
    if (pipe(down) || pipe(up)) abort();
    if (!fork()) {
        dup2(down[0], 0);
        dup2(up[1], 1);
        close(down[1]);
        execl(PYTHON, PYTHON, BACKEND, (char *)NULL);
        _exit(127);
    }
    connect_pipes(down, up);
}
#endif

void redc_init(void) {
    if (requests) abort();
    start_backend();
    /* The engine litters both its output and its working directory. */
    puts("{ the stand-in starts");
    fflush(stdout);
    mkdir("logs", 0700);
}

void redc_destroy(void) {
    fclose(requests);
    /* The backend's output closes when it has ended. */
    while (fgetc(replies) != EOF) continue;
}

const char *redc_version(void) { return ask("version", "", "").lines[0]; }

void *redc_dictionary_open(const char *path, void *first, void *second) {
    return first || second || !ask("open_dictionary", path, "").count ? NULL : strdup(path);
}

void redc_dictionary_close(void *dictionary) { free(dictionary); }

void redc_dictionary_list_entitites(void *dictionary, OnEntity on_entity, void *user) {
    Reply reply = ask("entities", dictionary, "");
    for (int i = 0; i < reply.count; i++) {
        char *f[MAX_FIELDS];
        split(reply.lines[i], f);
        on_entity(dictionary, f[0], f[1], atoi(f[2]), 0, or_null(f[3]), or_null(f[4]), user);
    }
}

void redc_dictionary_list_variables(void *dictionary, const char *entity, OnVariable on_variable,
                                    void *user) {
    Reply reply = ask("variables", dictionary, entity);
    for (int i = 0; i < reply.count; i++) {
        char *f[MAX_FIELDS];
        split(reply.lines[i], f);
        on_variable(dictionary, f[0], f[1], or_null(f[2]), 0, f[3], user);
    }
}

void *redc_run_program(void *dictionary, const char *spc, OnMessage on_message,
                       OnProgress on_progress) {
    Reply reply = ask("run", dictionary, spc);
    char *f[MAX_FIELDS];
    split(reply.lines[1], f);
    if (!strcmp(f[0], "error")) {
        on_message(1, 1001, "E1001", f[2], atoi(f[1]), 1);
        return NULL;
    }
    Session *session = malloc(sizeof *session);
    *session = (Session){reply.lines[0], reply.lines + 2, atoi(f[2]), atoi(f[1]), reply.count - 2};
    if (has_fault(session, "crash") || has_fault(session, "hang")) {
        printf("the stand-in is about to %s\n", session->fault);
        fflush(stdout);
    }
    if (has_fault(session, "crash")) abort();
    while (has_fault(session, "hang")) sleep(1);
    if (has_fault(session, "warning")) on_message(2, 2001, "W2001", "the stand-in doubts", 1, 1);
    return on_progress(NULL, 1, 1, 100, NULL) ? NULL : session;
}

int redc_session_output_count(Session *session) { return session->outputs; }

void redc_session_output_data(Session *session, int index, int *kind, int *dimensions, int *columns,
                              int *rows, const char **name) {
    if (index >= session->outputs) abort();
    *kind = 0;
    *dimensions = session->dimensions;
    *columns = 3 * session->dimensions + 1 + has_fault(session, "shapeless");
    *rows = session->count;
    for (int slot = 0; slot < 10; slot++) name[slot] = "table";
}

void redc_session_output_fields_type(Session *session, int index, int *types, const char **names) {
    for (int i = 0; !index && i < 3 * session->dimensions + 1; i++) {
        types[i] = i % 3 == 1 ? 3 : 1;
        names[i] = "field";
    }
}

void redc_session_output_iterate(Session *session, int index, OnRow on_row, void *user) {
    for (int row = 0; !index && row < session->count - has_fault(session, "garbled"); row++) {
        char *f[MAX_FIELDS], *line = strdup(session->rows[row]);
        int types[MAX_FIELDS], columns = split(line, f);
        void *cells[MAX_FIELDS];
        union { int64_t integer; double real; } numbers[MAX_FIELDS];
        for (int i = 0; i < columns; i++) {
            types[i] = f[i][0] - '0';
            cells[i] = !f[i][1] ? NULL : types[i] == 3 ? (void *)(f[i] + 2) : &numbers[i];
            if (cells[i] && types[i] == 1) numbers[i].integer = atoll(f[i] + 2);
            if (cells[i] && types[i] == 2) numbers[i].real = atof(f[i] + 2);
        }
        if (has_fault(session, "unknown_type")) types[columns - 1] = 9;
        on_row(row, columns, types, cells, user);
        /* A cell is valid only during its callback. */
        memset(line, '#', strlen(session->rows[row]));
        free(line);
    }
}
