#include "../cases.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static void read_in_every_way(char *transcript, FILE *file) {
    char text[16] = "", *line = NULL;
    size_t size = 0;
    long sum = 0;
    fpos_t place;
    SAY_RESULT(fgetc(file));
    SAY_RESULT(ungetc('9', file));
    SAY("%s", fgets(text, OPAQUE(16), file));
    SAY("%s", fgets(text, OPAQUE(3), file));
    SAY_RESULT(ftell(file));
    SAY_RESULT(fgetpos(file, &place));
    SAY_RESULT(getline(&line, &size, file));
    SAY_RESULT(getc_unlocked(file));
    for (int number; fscanf(file, "%d", &number) == 1;)
        sum += number;
    SAY("%ld %d %d", sum, !!feof(file), !!ferror(file));
    SAY_RESULT(fsetpos(file, &place));
    SAY_RESULT(fread(text, 2, OPAQUE(3), file));
    SAY_RESULT(fseek(file, -2, SEEK_CUR));
    SAY("%.6s %c", text, getc(file));
    SAY_RESULT(fseek(file, -5, SEEK_END));
    SAY_RESULT(fread(text, 2, OPAQUE(4), file));
    SAY("%d %d", !!feof(file), fgets(text, 16, file) == NULL);
    rewind(file);
    SAY_RESULT(getdelim(&line, &size, '!', file));
    free(line);
    SAY_RESULT(fclose(file));
}

static void fill(FILE *file) {
    fputs("1 line\n", file);
    fprintf(file, "%9000d\n", 2);
    for (int i = 0; i < 400; i++)
        fprintf(file, "%50d%c", i * 7919, i % 5 ? ' ' : '\n');
    putc_unlocked('\n', file);
}

SAME(a_file_by_a_stream) {
    char path[64];
    snprintf(path, sizeof path, P_tmpdir "/libc-stream-%d", getpid());
    FILE *file = fopen(path, "wx");
    fill(file);
    SAY_RESULT(fgetc(file));
    SAY_RESULT(fclose(file));
    SAY_RESULT(fopen(path, "wx"));
    SAY_RESULT(fopen(path, "?"));
    file = fopen(path, "a");
    SAY_RESULT(ftell(file));
    SAY_RESULT(fwrite("77 ", 1, OPAQUE(3), file));
    SAY_RESULT(fclose(file));
    file = fdopen(open(path, O_RDWR), "r+");
    SAY_RESULT(fgetc(file) + fseek(file, 0, SEEK_CUR));
    SAY_RESULT(fputc('_', file));
    SAY_RESULT(fclose(file));
    read_in_every_way(transcript, fopen(path, "rb"));
    SAY_RESULT(remove(path));
}

SAME(streams_in_memory) {
    char *text, small[8];
    size_t size;
    FILE *file = open_memstream(&text, &size);
    fill(file);
    SAY_RESULT(fclose(file));
    SAY("%zu %zu", size, strlen(text));
    read_in_every_way(transcript, fmemopen(text, size, "r"));
    free(text);
    file = fmemopen(small, sizeof small, "w");
    SAY_RESULT(fprintf(file, "%d", OPAQUE(123)));
    SAY_RESULT(fileno(file));
    SAY_RESULT(fclose(file));
    SAY("%s", small);
}

SAME(a_line_that_outgrows_its_block) {
    size_t size = 4;
    char *line = malloc(size), text[] = "more than the block of four bytes can hold\n";
    FILE *file = fmemopen(text, sizeof text, "r");
    SAY_RESULT(getline(&line, &size, file));
    char *longer = realloc(line, 5000);
    SAY("%s", longer);
    free(longer ? longer : line);
    SAY_RESULT(fclose(file));
}

/* The driver also sees to it that the rollback closes the file. */
STRAYS(fread, fread(victim, 1, 8, fopen("/dev/zero", "r")));
STRAYS(fmemopen, fputs("abc", fmemopen(victim, 8, "w")));
