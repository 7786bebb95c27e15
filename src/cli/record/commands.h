/* The commands of this folder. */
#pragma once

#include "cli/command.h"

extern const struct command record_command, start_command, stop_command, extract_command;
extern const struct command show_command, pause_command, resume_command, save_command;
extern const struct command stack_command, list_command, doctor_command, reset_command;

/* Fails if the command was given words that are no options. */
int expect_no_words(const char *command, const struct arguments *arguments, struct error *err);
