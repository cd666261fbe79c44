/* The stand-in behind the vendor's C signatures. backend.py interprets the programs.
 * Compile with -DPYTHON='"..."' and -DBACKEND='"..."'. */
#define _DEFAULT_SOURCE
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_FIELDS = 128 };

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
static pid_t backend;

/* Like the engine's sessions, replies are never freed. */
static Reply ask(const char *action, const char *path, const char *text) {
    Reply reply = {NULL, 0};
    fprintf(requests, "%s\t%s%s", action, path, *text ? "\t" : "");
    for (; *text; text++) fputc(*text == '\n' ? '\t' : *text, requests);
    fputc('\n', requests);
    fflush(requests);
    char *line = NULL;
    size_t size = 0;
    for (int room = 0;;) {
        ssize_t length = getline(&line, &size, replies);
        if (length < 0) abort();
        if (length == 1) return reply;
        if (reply.count == room) reply.lines = realloc(reply.lines, (room = 2 * room + 8) * sizeof line);
        reply.lines[reply.count++] = strndup(line, length - 1);
    }
}

static int split(char *line, char **fields) {
    int count = 0;
    while (line) fields[count++] = strsep(&line, "\t");
    return count;
}

static const char *or_null(const char *text) { return *text ? text : NULL; }

static bool has_fault(const Session *session, const char *fault) {
    return !strcmp(session->fault, fault);
}

void redc_init(void) {
    int down[2], up[2];
    if (backend || pipe(down) || pipe(up)) abort();
    if (!(backend = fork())) {
        dup2(down[0], 0);
        dup2(up[1], 1);
        close(down[1]);
        execl(PYTHON, PYTHON, BACKEND, (char *)NULL);
        _exit(127);
    }
    close(down[0]);
    close(up[1]);
    requests = fdopen(down[1], "w");
    replies = fdopen(up[0], "r");
    /* The engine litters both its output and its working directory. */
    puts("{ the stand-in starts");
    fflush(stdout);
    mkdir("logs", 0700);
}

void redc_destroy(void) {
    fclose(requests);
    waitpid(backend, NULL, 0);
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
    while (has_fault(session, "hang")) pause();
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
            cells[i] = types[i] == 0 ? NULL : types[i] == 3 ? (void *)(f[i] + 1) : &numbers[i];
            if (types[i] == 1) numbers[i].integer = atoll(f[i] + 1);
            if (types[i] == 2) numbers[i].real = atof(f[i] + 1);
        }
        if (has_fault(session, "unknown_type")) types[columns - 1] = 9;
        on_row(row, columns, types, cells, user);
        /* A cell is valid only during its callback. */
        memset(line, '#', strlen(session->rows[row]));
        free(line);
    }
}
