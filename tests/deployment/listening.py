import psutil


def child_processes():
    return set(psutil.Process().children(recursive=True))


def listening_addresses(processes):
    """The IP addresses on which these processes accept connections."""
    pids = {process.pid for process in processes}
    return {
        connection.laddr.ip.removeprefix("::ffff:")
        for connection in psutil.net_connections("tcp")
        if connection.pid in pids and connection.status == psutil.CONN_LISTEN
    }
