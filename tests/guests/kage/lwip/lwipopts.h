/* lwIP's own thread and sockets, over its loopback interface. */
#define LWIP_NETIF_LOOPBACK 1
#define LWIP_HAVE_LOOPIF 1
#define LWIP_ARP 0
#define LWIP_ETHERNET 0
#define LWIP_STATS 0
#define LWIP_ERRNO_STDINCLUDE 1
#define LWIP_TIMEVAL_PRIVATE 0
/* Messages to lwIP's thread come from its pools, so that no task writes another's stack. */
#define LWIP_MPU_COMPATIBLE 1
#define MEM_ALIGNMENT 4
#define MEM_SIZE 16000
#define PBUF_POOL_SIZE 4
#define MEMP_NUM_NETCONN 6
#define TCPIP_MBOX_SIZE 16
#define TCPIP_THREAD_STACKSIZE 3072
#define TCPIP_THREAD_PRIO 3
#define DEFAULT_TCP_RECVMBOX_SIZE 16
#define DEFAULT_UDP_RECVMBOX_SIZE 4
#define DEFAULT_ACCEPTMBOX_SIZE 2
