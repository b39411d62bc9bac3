# Sourced by /init: sets up the console on the screen, if there is one.

if [ -e /dev/fb0 ]; then
    # A blinking cursor would wake an idle core five times a second.
    echo 0 2>/dev/null >/sys/class/graphics/fbcon/cursor_blink
    [ -x /usr/sbin/ravelin-screen-shell ] &&
        echo tty1::askfirst:/usr/sbin/ravelin-screen-shell >>/etc/inittab
fi
