#include "symbols/parser/binary_file.h"

#include "symbols/parser/debuginfod.h"
#include "symbols/user/elf_file.h"

void parser_prepare_for_reports(struct parser *parser)
{
	parser->sandbox.job.lend = lend_or_fetch_elf_file;
	parser->sandbox.job.opens_files = true;
}

int binary_file_adopt(struct binary_file *binary, struct parser *parser, int fd, const char *root,
		      const char *path, struct error *err)
{
	char *real = root ? NULL : realpath(path, NULL);

	*binary = (struct binary_file){parser, .real_path = real ? real : strdup(path)};
	binary->file = (struct parsed_file){++parser->last_id, fd, root, binary->real_path};
	if (!binary->real_path)
		(void)fail_memory(err);
	else if (!parser_layout(parser, &binary->file, &binary->layout, err))
		return 0;
	else if (err->code != ENOEXEC)
		error_context(err, "cannot read %s", path);
	binary_file_close(binary);
	return -1;
}

int binary_file_open(struct binary_file *binary, struct parser *parser, const char *root,
		     const char *path, struct error *err)
{
	int fd = open_for_elf(root, path, err);

	return fd < 0 ? -1 : binary_file_adopt(binary, parser, fd, root, path, err);
}

void binary_file_close(struct binary_file *binary)
{
	if (!binary->parser)
		return;
	parser_forget(binary->parser, binary->file.id);
	close(binary->file.fd);
	layout_free(&binary->layout);
	free(binary->real_path);
	*binary = (struct binary_file){0};
}

int binary_file_function(const struct binary_file *binary, uint64_t address, struct buffer *name,
			 uint64_t *size, struct error *err)
{
	CLEANUP(symtab_free) struct symtab found = {0};
	CLEANUP(inlines_free) struct inlines none = {0};

	if (parser_names(binary->parser, &binary->file, &address, 1, false,
			 &(struct name_sink){&found, &found, &none}, err))
		return -1;
	const struct symbol *symbol = symtab_find(&found, address, 0);

	*size = symbol && symbol->start == address ? symbol->size : 0;
	if (*size)
		buffer_add_text(name, symbol->name);
	return name->failed ? fail_memory(err) : 0;
}
