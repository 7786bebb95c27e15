/*
 * A journal is NAME.journal in a folder that only its owner can write. ktr and its guard share a
 * lock on it, so one that can be locked is left over, unless NAME.kept lies beside it.
 */
#include "tracefs/journal.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/io.h"
#include "tracefs/orphans.h"
#include "tracefs/undo.h"

#define JOURNAL_SUFFIX ".journal"
#define KEPT_SUFFIX ".kept"

struct journal {
	const struct tracedir *top;
	char name[48];
	int folder, fd;
	int hold;     /* on its first instance: see orphans.h */
	pid_t guard;  /* 0 for none */
	int lifeline; /* the guard acts when this is closed */
};

/* Both places are emptied by a reboot, as tracefs is. The second serves where /run is read-only. */
static int open_folder(bool create)
{
	const char *places[] = {"/run/ktr", TEXT("/dev/shm/ktr-%u", geteuid())};
	struct stat about;

	for (size_t i = 0; i < COUNT_OF(places); i++) {
		if (create)
			mkdir(places[i], 0700);
		AUTO(close)
		int fd = open(places[i], O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

		if (fd >= 0 && !fstat(fd, &about) && about.st_uid == geteuid() &&
		    !(about.st_mode & 022) && !faccessat(fd, ".", W_OK, AT_EACCESS))
			return take_fd(&fd);
	}
	return -1;
}

static bool is_kept(const struct journal *journal)
{
	return !faccessat(journal->folder, TEXT("%s" KEPT_SUFFIX, journal->name), F_OK, 0);
}

static bool replay(const struct journal *journal, const struct warnings *warnings)
{
	unlinkat(journal->folder, TEXT("%s" KEPT_SUFFIX, journal->name), 0);
	if (!undo_entries(journal->top, journal->fd, journal_another_has_borrowed(journal),
			  warnings))
		return false;
	unlinkat(journal->folder, TEXT("%s" JOURNAL_SUFFIX, journal->name), 0);
	return true;
}

/* So that the guard keeps no pipe or terminal of ktr's open. */
static void close_other_files(const struct journal *journal, int lifeline)
{
	DIR *listing = opendir("/proc/self/fd");

	for (struct dirent *entry; listing && (entry = readdir(listing));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (*entry->d_name != '.' && fd != dirfd(listing) && fd != lifeline &&
		    fd != journal->fd && fd != journal->folder && fd != journal->top->fd)
			close(fd);
	}
	if (listing)
		closedir(listing);
}

/* Runs in a session of its own and under another name, so that what kills ktr misses it. */
static __attribute__((noreturn)) void guard(const struct journal *journal, int lifeline)
{
	sigset_t all;
	char dismissed;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	setsid();
	prctl(PR_SET_NAME, "ktr-guard");
	close_other_files(journal, lifeline);
	if (read_all(lifeline, &dismissed, 1) != 1 && !is_kept(journal))
		replay(journal, NULL);
	_exit(0);
}

static int start_guard(struct journal *journal, struct error *err)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return fail_errno(err, "cannot start the guard process");
	pid_t pid = fork();

	if (!pid) {
		close(ends[1]);
		guard(journal, ends[0]);
	}
	if (pid < 0)
		fail_errno(err, "cannot start the guard process");
	close(ends[0]);
	journal->lifeline = ends[1];
	journal->guard = MAX(pid, 0);
	return pid < 0 ? -1 : 0;
}

pid_t journal_guard(const struct journal *journal)
{
	return journal->guard;
}

void journal_leave(struct journal *journal)
{
	if (!journal)
		return;
	if (journal->guard)
		write_all(journal->lifeline, "", 1);
	close_at(&journal->lifeline);
	if (journal->guard)
		waitpid(journal->guard, NULL, 0);
	close_at(&journal->hold);
	close_at(&journal->fd);
	close_at(&journal->folder);
	free(journal);
}

void journal_undo(struct journal *journal, const struct warnings *warnings)
{
	if (journal && journal->fd >= 0)
		replay(journal, warnings);
	journal_leave(journal);
}

static struct journal *new_journal(const struct tracedir *top, bool create)
{
	struct journal *journal = malloc(sizeof(*journal));

	if (journal)
		*journal = (struct journal){.top = top,
					    .folder = open_folder(create),
					    .fd = -1,
					    .hold = -1,
					    .lifeline = -1};
	return journal;
}

/* False if a live ktr holds the file, or if it has been undone and removed meanwhile. */
static bool lock_file(struct journal *journal, int flags)
{
	AUTO(close)
	int fd = openat(journal->folder, TEXT("%s" JOURNAL_SUFFIX, journal->name),
			O_RDWR | O_APPEND | O_NOFOLLOW | O_CLOEXEC | flags, 0600);
	struct stat about;

	if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) || fstat(fd, &about) || !about.st_nlink)
		return false;
	journal->fd = take_fd(&fd);
	return true;
}

static int create_file(struct journal *journal, struct error *err)
{
	/* Another ktr's sweep may take a new file before it is locked. */
	for (int tries = 0; journal->folder >= 0 && tries < 8; tries++) {
		/* Pids repeat between namespaces, hence the second part. */
		snprintf(journal->name, sizeof(journal->name), "ktr_%d_%04x", getpid(),
			 (unsigned)(monotonic_ns() >> 6 & 0xffff));
		if (lock_file(journal, O_CREAT | O_EXCL))
			return 0;
	}
	return fail_errno(err, "cannot write an undo journal in /run/ktr or /dev/shm\n"
			       "ktr changes nothing that it could not take back after a crash.");
}

struct journal *journal_open(const struct tracedir *top, struct error *err)
{
	struct journal *journal = new_journal(top, true);

	if (!journal) {
		fail_memory(err);
	} else if (create_file(journal, err) || start_guard(journal, err)) {
		journal_undo(journal, NULL);
		return NULL;
	}
	return journal;
}

const char *journal_name(const struct journal *journal)
{
	return journal->name;
}

static int note(struct journal *journal, const char *verb, const char *file, const char *text,
		struct error *err)
{
	CLEANUP(buffer_free) struct buffer line = {0};

	if (strpbrk(file, "\t\n") || strpbrk(text, "\t\n"))
		return fail(err, "a setting for %s holds a tab or a newline", file);
	buffer_printf(&line, "%s\t%s\t%s\n", verb, file, text);
	if (line.failed || write_all(journal->fd, line.data, line.size))
		return fail_errno(err, "cannot write the undo journal");
	return 0;
}

/* Drops the entries from `length` on, when their change turned out not to happen. */
static void forget_from(struct journal *journal, off_t length)
{
	if (length >= 0 && ftruncate(journal->fd, length))
		return; /* undoing what was not done is harmless */
}

struct tracedir *journal_add_instance(struct journal *journal, const char *suffix,
				      struct error *err)
{
	const char *name = TEXT("%s%s", journal->name, suffix);
	off_t length = lseek(journal->fd, 0, SEEK_END);

	if (note(journal, UNDO_INSTANCE, name, "", err))
		return NULL;
	if (mkdirat(journal->top->fd, TEXT("instances/%s", name), 0750)) {
		fail_errno(err, "cannot make a tracefs instance");
		tracedir_explain(err);
		forget_from(journal, length);
		return NULL;
	}
	if (!*suffix)
		journal->hold = orphan_hold(journal->top, name);
	return tracedir_open_instance(journal->top, name, err);
}

int journal_add_dynamic_event(struct journal *journal, const char *file, const char *event,
			      const char *definition, struct error *err)
{
	off_t length = lseek(journal->fd, 0, SEEK_END);

	if (note(journal, UNDO_EVENT, file, event, err))
		return -1;
	if (!tracedir_append(journal->top, file, definition, err))
		return 0;
	forget_from(journal, length);
	return -1;
}

int journal_set_option(struct journal *journal, const struct tracedir *instance, const char *file,
		       const char *value, struct error *err)
{
	off_t length = lseek(journal->fd, 0, SEEK_END);
	struct setting before, after;

	if (!tracedir_has(journal->top, file))
		return tracedir_write(instance, file, value, err);
	if (tracedir_read_setting(journal->top, file, &before, err) ||
	    note(journal, UNDO_WRITE, file, before.text, err))
		return -1;
	int status = tracedir_write(instance, file, value, err);
	struct error ignored;

	if (tracedir_read_setting(journal->top, file, &after, &ignored))
		return status;
	if (!strcmp(before.text, after.text)) {
		forget_from(journal, length);
		return status;
	}
	/* Now that the kernel's own spelling is known, spare a value that someone sets later. */
	return status ? status : note(journal, UNDO_ONLY_IF, file, after.text, err);
}

int journal_set(struct journal *journal, const char *file, const char *value, struct error *err)
{
	struct setting now;

	if (tracedir_read_setting(journal->top, file, &now, err))
		return -1;
	if (!strcmp(now.text, value))
		return 0;
	return journal_set_option(journal, journal->top, file, value, err);
}

int journal_will_write(struct journal *journal, const char *file, const char *text,
		       struct error *err)
{
	return note(journal, UNDO_WRITE, file, text, err);
}

int journal_will_append(struct journal *journal, const char *file, const char *text,
			struct error *err)
{
	return note(journal, UNDO_APPEND, file, text, err);
}

int journal_lock_shared_settings(const struct journal *journal, struct error *err)
{
	AUTO(close) int fd = openat(journal->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0 || flock(fd, LOCK_EX))
		return fail_errno(err, "cannot lock the folder of undo journals");
	return take_fd(&fd);
}

void journal_unlock_at(const int *lock)
{
	if (*lock >= 0)
		flock(*lock, LOCK_UN);
	close_at(lock);
}

int journal_keep(struct journal *journal, struct bytes state, struct error *err)
{
	AUTO(close)
	int fd = openat(journal->folder, TEXT("%s" KEPT_SUFFIX, journal->name),
			O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0 || write_all(fd, state.data, state.size))
		return fail_errno(err, "cannot write the undo journal");
	orphan_exempt(journal->hold);
	return 0;
}

/* The names of the files with this suffix, without it. */
static void list_names(int folder, const char *suffix, struct strings *names)
{
	int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);

	if (!listing) {
		close_at(&fd);
		return;
	}
	for (struct dirent *entry; (entry = readdir(listing));)
		if (ends_with(entry->d_name, suffix))
			strings_add(names,
				    TEXT("%.*s", (int)(strlen(entry->d_name) - strlen(suffix)),
					 entry->d_name));
	closedir(listing);
}

int journal_restate(struct journal *journal, struct bytes state, struct error *err)
{
	const char *draft = TEXT("%s.new", journal->name);
	AUTO(close)
	int fd = openat(journal->folder, draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	if (fd >= 0 && !write_all(fd, state.data, state.size) &&
	    !renameat(journal->folder, draft, journal->folder,
		      TEXT("%s" KEPT_SUFFIX, journal->name)))
		return 0;
	fail_errno(err, "cannot write the undo journal");
	unlinkat(journal->folder, draft, 0);
	return -1;
}

bool journal_any_kept(void)
{
	AUTO(close) int folder = open_folder(false);
	CLEANUP(strings_free) struct strings names = {0};

	list_names(folder, KEPT_SUFFIX, &names);
	return names.count;
}

static bool another_has_entry(const struct journal *journal, const char *start)
{
	CLEANUP(strings_free) struct strings names = {0};

	list_names(journal->folder, JOURNAL_SUFFIX, &names);
	array_each (name, &names) {
		CLEANUP(buffer_free) struct buffer entries = {0};

		if (strcmp(*name, journal->name) != 0 &&
		    !read_file(TEXT("/proc/self/fd/%d/%s" JOURNAL_SUFFIX, journal->folder, *name),
			       &entries) &&
		    strstr(buffer_text(&entries), start))
			return true;
	}
	return false;
}

bool journal_another_has_borrowed(const struct journal *journal)
{
	return another_has_entry(journal, UNDO_WRITE "\ttrace\t");
}

int journal_turn_top_level_on(struct journal *journal, struct error *err)
{
	return note(journal, UNDO_OFF, "tracing_on", "", err)
		       ? -1
		       : tracedir_write(journal->top, "tracing_on", "1", err);
}

int journal_share_top_level(struct journal *journal, struct error *err)
{
	return another_has_entry(journal, UNDO_OFF "\ttracing_on\t")
		       ? note(journal, UNDO_OFF, "tracing_on", "", err)
		       : 0;
}

static int take_up(struct journal *journal, struct buffer *state, struct error *err)
{
	CLEANUP(strings_free) struct strings names = {0};

	list_names(journal->folder, KEPT_SUFFIX, &names);
	if (!names.count)
		return fail(err, "nothing was started\n'ktr start' begins a recording for 'ktr "
				 "stop'; 'ktr extract' saves a buffer that was set up by hand.");
	snprintf(journal->name, sizeof(journal->name), "%s", names.items[0]);
	if (!lock_file(journal, 0))
		return fail(err, "another ktr is busy with the recording that was started");
	if (read_file(TEXT("/proc/self/fd/%d/%s" KEPT_SUFFIX, journal->folder, journal->name),
		      state))
		return fail_errno(err, "cannot read the undo journal");
	return 0;
}

struct journal *journal_resume(const struct tracedir *top, struct buffer *state, struct error *err)
{
	struct journal *journal = new_journal(top, false);

	if (!journal) {
		fail_memory(err);
	} else if (take_up(journal, state, err)) {
		journal_leave(journal);
		return NULL;
	}
	return journal;
}

/* Writes a journal for each dead ktr that has none here, which a sweep then finds. */
static void adopt_orphans(const struct tracedir *top, int folder)
{
	CLEANUP(strings_free) struct strings instances = {0};
	struct error ignored;

	tracedir_list(top, "instances", &instances, &ignored);
	array_each (name, &instances) {
		AUTO(close) int lock = orphan_take(top, *name);
		CLEANUP(buffer_free) struct buffer entries = {0};
		struct journal journal = {.top = top, .folder = folder};

		snprintf(journal.name, sizeof(journal.name), "%s", *name);
		if (lock < 0 || !lock_file(&journal, O_CREAT | O_EXCL))
			continue;
		orphan_list_entries(top, *name, &entries);
		write_all(journal.fd, entries.data, entries.size);
		close(journal.fd);
	}
}

struct leftovers journal_sweep(const struct tracedir *top, enum sweep sweep,
			       const struct warnings *warnings)
{
	AUTO(close) int folder = open_folder(true);
	CLEANUP(strings_free) struct strings names = {0};
	struct leftovers found = {0};

	adopt_orphans(top, folder);
	list_names(folder, JOURNAL_SUFFIX, &names);
	array_each (name, &names) {
		struct journal journal = {.top = top, .folder = folder};

		snprintf(journal.name, sizeof(journal.name), "%s", *name);
		if (!lock_file(&journal, 0)) {
			found.running++;
			continue;
		}
		bool kept = is_kept(&journal);
		bool is_empty = !lseek(journal.fd, 0, SEEK_END);

		found.kept += kept;
		found.dead += !kept && !is_empty;
		if (sweep >= (kept ? SWEEP_KEPT_TOO : SWEEP_DEAD))
			found.stuck += !replay(&journal, warnings);
		close(journal.fd);
	}
	return found;
}
