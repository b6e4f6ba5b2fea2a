"""The system calls that would reach past bubblewrap's mounts and namespaces."""

import errno
import socket
import tempfile

# A network namespace holds these. It does not hold Unix sockets, which work even on a read-only mount, or vsock.
PRIVATE_FAMILIES = (socket.AF_INET, socket.AF_INET6, 16)  # 16 is AF_NETLINK, which only Linux names
KEYRING = ("add_key", "keyctl", "request_key")
SOCKET_TYPE_BITS = 0xF


def syscall_filter() -> bytes:
    """A seccomp program that refuses them. It kills a program built for another architecture."""
    import pyseccomp as seccomp

    rules = seccomp.SyscallFilter(seccomp.ALLOW)
    refuse = seccomp.ERRNO(errno.EPERM)
    last = max(PRIVATE_FAMILIES)
    rules.add_rule(refuse, "socket", seccomp.Arg(0, seccomp.GT, last))
    for family in range(last):
        if family not in PRIVATE_FAMILIES:
            rules.add_rule(refuse, "socket", seccomp.Arg(0, seccomp.EQ, family))
    for kind in (socket.SOCK_DGRAM, socket.SOCK_RAW):  # such a pair can still send to any address
        rules.add_rule(refuse, "socketpair", seccomp.Arg(1, seccomp.MASKED_EQ, SOCKET_TYPE_BITS, kind))
    rules.add_rule(seccomp.ERRNO(errno.ENOSYS), "io_uring_setup")  # it can open sockets without `socket`
    for name in KEYRING:
        rules.add_rule(refuse, name)
    with tempfile.TemporaryFile() as file:
        rules.export_bpf(file)
        file.seek(0)
        return file.read()
