#include "result/trace_info.h"

void trace_info_free(struct trace_info *info)
{
	array_free(&info->event_counts);
	array_free(&info->lanes);
	array_free(&info->buffers);
	array_free(&info->pauses);
	array_free(&info->overhead.own_pids);
	array_free(&info->joins);
	free(info->pauses_text);
	info->pauses_text = NULL;
}
