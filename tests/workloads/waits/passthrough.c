/* passthrough DISK: ten SCSI commands with 512 bytes of data and ten with none, 30 ms apart. */
#include <fcntl.h>
#include <scsi/sg.h>
#include <sys/ioctl.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	unsigned char inquiry[6] = {0x12, 0, 0, 2, 0, 0}, test_unit_ready[6] = {0}, data[512];
	int disk = argc == 2 ? open(argv[1], O_RDONLY) : -1;

	for (int i = 0; i < 20; i++) {
		sg_io_hdr_t command = {
			.interface_id = 'S',
			.dxfer_direction = i % 2 ? SG_DXFER_NONE : SG_DXFER_FROM_DEV,
			.cmd_len = sizeof(inquiry),
			.dxfer_len = i % 2 ? 0 : sizeof(data),
			.dxferp = data,
			.cmdp = i % 2 ? test_unit_ready : inquiry,
		};

		if (ioctl(disk, SG_IO, &command) || command.status)
			return 1;
		usleep(30000);
	}
	return 0;
}
