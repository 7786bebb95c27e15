#include "base/trust.h"

#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#include "base/buffer.h"
#include "base/units.h"

#define MOST_LINKS 40

/* One name of a path. */
struct step {
	char name[PATH_MAX];
	int fd; /* of a link itself */
	struct stat status, folder;
};

struct walk {
	int (*judge)(const struct walk *walk, const struct step *step);
	const char *doing;
	struct error *err;
	unsigned links;
};

bool find_sudo_caller(uid_t *user, gid_t *group)
{
	const char *uid_text = getenv("SUDO_UID"), *gid_text = getenv("SUDO_GID");
	struct error ignored;
	uint64_t uid, gid;

	if (geteuid() || !uid_text || !gid_text ||
	    parse_count(uid_text, UINT32_MAX, &uid, &ignored) ||
	    parse_count(gid_text, UINT32_MAX, &gid, &ignored))
		return false;
	*user = uid;
	*group = gid;
	return true;
}

bool is_trusted_user(uid_t user)
{
	uid_t caller;
	gid_t group;

	return geteuid() || !user || (find_sudo_caller(&caller, &group) && user == caller);
}

static int fail_walk(const struct walk *walk)
{
	return fail_errno(walk->err, "%s", walk->doing);
}

static int take_step(const struct walk *walk, int folder, struct step *step)
{
	/* Only O_DIRECTORY sets off an automount. */
	step->fd = openat(folder, step->name, O_PATH | O_NOFOLLOW | O_CLOEXEC | O_DIRECTORY);
	if (step->fd < 0)
		step->fd = openat(folder, step->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (step->fd < 0 || fstat(step->fd, &step->status) || fstat(folder, &step->folder))
		return fail_walk(walk);
	return walk->judge(walk, step);
}

static int walk_path(struct walk *walk, int from, const char *path);

static int follow_link(struct walk *walk, int folder, struct step *link)
{
	struct statfs system;

	/* The text of /proc's links is not what they lead to. */
	if (!fstatfs(folder, &system) && system.f_type == PROC_SUPER_MAGIC) {
		int fd = openat(folder, link->name, O_PATH | O_CLOEXEC);

		return fd < 0 ? fail_walk(walk) : fd;
	}
	errno = ELOOP;
	ssize_t length = ++walk->links > MOST_LINKS
				 ? -1
				 : readlinkat(link->fd, "", link->name, sizeof(link->name) - 1);

	if (length < 0)
		return fail_walk(walk);
	link->name[length] = '\0';
	return walk_path(walk, folder, link->name);
}

static int enter(struct walk *walk, int folder, struct bytes name)
{
	struct step step;

	bytes_copy(step.name, sizeof(step.name), name);
	int failed = take_step(walk, folder, &step);
	AUTO(close) int fd = step.fd;

	if (failed)
		return -1;
	return S_ISLNK(step.status.st_mode) ? follow_link(walk, folder, &step) : take_fd(&fd);
}

/* Each name is opened from the one before, so nothing can change between judging and using it. */
static int walk_path(struct walk *walk, int from, const char *path)
{
	int at = openat(from, *path == '/' ? "/" : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (at < 0)
		return fail_walk(walk);
	while (at >= 0 && *(path += strspn(path, "/"))) {
		AUTO(close) int folder = at;
		struct bytes name = {path, strcspn(path, "/")};

		at = enter(walk, folder, name);
		path += name.size;
	}
	return at;
}

/* Anyone may have made a second name for root's link, where they can write. */
static int judge_link(const struct walk *walk, const struct step *step)
{
	bool is_open_folder =
		!is_trusted_user(step->folder.st_uid) || step->folder.st_mode & (S_IWGRP | S_IWOTH);

	if (!S_ISLNK(step->status.st_mode) || (is_trusted_user(step->status.st_uid) &&
					       (step->status.st_nlink < 2 || !is_open_folder)))
		return 0;
	return fail(walk->err,
		    "%s: %s is a symbolic link that another user may have put there\n"
		    "Root follows no such link. If you mean what it points to, name that.",
		    walk->doing, step->name);
}

int open_by_trusted_links(int folder, const char *path, const char *doing, struct error *err)
{
	struct walk walk = {judge_link, doing, err};

	if (!geteuid())
		return walk_path(&walk, folder, path);
	int fd = openat(folder, path, O_PATH | O_CLOEXEC);

	return fd < 0 ? fail_walk(&walk) : fd;
}

/* Whoever owns ktr itself needs no plugin to have their code run. */
static bool may_supply_code(uid_t user)
{
	struct stat self;

	return is_trusted_user(user) || (!stat("/proc/self/exe", &self) && self.st_uid == user);
}

/* Root's group, or the one that many systems make for the caller alone. */
static bool is_trusted_group(gid_t id)
{
	const char *caller = getenv("SUDO_USER");
	const struct group *group = id && caller ? getgrgid(id) : NULL;

	return !id || (group && !strcmp(group->gr_name, caller) && !*group->gr_mem);
}

/* With an access list, the group's bits stand for all whom it names. */
static bool others_can_write(const struct step *step)
{
	return step->status.st_mode & S_IWOTH ||
	       (step->status.st_mode & S_IWGRP &&
		(!is_trusted_group(step->status.st_gid) ||
		 getxattr(TEXT("/proc/self/fd/%d", step->fd), "system.posix_acl_access", NULL, 0) >
			 0));
}

static int judge_code(const struct walk *walk, const struct step *step)
{
	mode_t mode = step->status.st_mode;
	/* In a sticky folder, such as /tmp, nobody can replace what is another's. */
	bool is_guarded = S_ISLNK(mode) || (S_ISDIR(mode) && mode & S_ISVTX);

	if (may_supply_code(step->status.st_uid) && (is_guarded || !others_can_write(step)))
		return 0;
	return fail(walk->err, "%s: others than root can change %s%s", walk->doing,
		    S_ISDIR(mode) ? "the folder " : "", strcmp(step->name, ".") ? step->name : "/");
}

int check_trusted_code(const char *path, const char *doing, struct error *err)
{
	struct walk walk = {judge_code, doing, err};
	CLEANUP(buffer_free) struct buffer full = {0};

	if (geteuid())
		return 0;
	AUTO(free) char *here = *path == '/' ? strdup("") : getcwd(NULL, 0);

	if (!here)
		return fail_walk(&walk);
	/* The dot has the root folder judged too. */
	buffer_printf(&full, "/.%s/%s", here, path);
	if (full.failed)
		return fail_memory(err);
	AUTO(close) int fd = walk_path(&walk, AT_FDCWD, buffer_text(&full));

	return fd < 0 ? -1 : 0;
}
