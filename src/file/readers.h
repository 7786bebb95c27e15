/* The kinds of source, for source_open() to choose from. None closes `fd` when it fails. */
#pragma once

#include "file/import.h"

/* How much of a file's start is enough to tell its kind. */
#define SNIFF_SIZE 16

bool is_ktr(struct bytes start);
/* With `size` 0, `fd` is a pipe from which `start` has been read. */
struct source *ktr_source_open(int fd, uint64_t size, struct bytes start, struct error *err);

bool is_dat(struct bytes start);
/* `fd` is a regular file of `size` bytes. */
struct source *dat_source_open(int fd, uint64_t size, struct error *err);

bool is_perf_data(struct bytes start);
int perf_data_import(struct import *import, struct error *err);

bool is_folded(int fd, uint64_t size);
int folded_import(struct import *import, struct error *err);

/* Anything else. `fd` is a regular file of `size` bytes, which is not 0. */
struct source *text_source_open(int fd, uint64_t size, struct error *err);
