package server

import (
	"slices"
	"strings"
)

func init() {
	const flags = noScript | loading | stale
	registerUnder("client", "connection", []command{
		{name: "tracking", arity: -3, flags: flags, run: clientTracking,
			usage:   "<ON | OFF> [REDIRECT client-id] [PREFIX prefix ...] [BCAST] [OPTIN] [OPTOUT] [NOLOOP]",
			summary: "Asks to be told when keys that the client may have cached change."},
		{name: "caching", arity: 3, flags: flags, run: clientCaching,
			usage: "<YES | NO>", summary: "Says whether the next command's keys are tracked, in OPTIN or OPTOUT mode."},
		{name: "getredir", arity: 2, flags: flags, run: clientGetRedirect,
			summary: "Returns the id of the client that gets this one's invalidations."},
		{name: "trackinginfo", arity: 2, flags: flags, run: clientTrackingInfo, summary: "Describes the connection's tracking."},
	})
}

func (o *trackingOptions) parse(c *call, args [][]byte) (err error) {
	for ; len(args) > 0; args = args[1:] {
		switch {
		case is(args[0], "REDIRECT") && len(args) > 1:
			if args = args[1:]; o.redirect != 0 {
				return replyError("ERR A client can only redirect to a single other client")
			}
			if o.redirect, err = parseInt(args[0]); err != nil {
				return err
			}
			if c.server.clients.find(o.redirect) == nil {
				return replyError("ERR The client ID you want redirect to does not exist")
			}
		case is(args[0], "PREFIX") && len(args) > 1:
			args = args[1:]
			o.prefixes = append(o.prefixes, string(args[0]))
		case is(args[0], "BCAST"):
			o.broadcast = true
		case is(args[0], "OPTIN"):
			o.optIn = true
		case is(args[0], "OPTOUT"):
			o.optOut = true
		case is(args[0], "NOLOOP"):
			o.noLoop = true
		default:
			return errSyntax
		}
	}
	return nil
}

// check holds the options to each other and to those so far, which are nil if tracking is off.
func (o *trackingOptions) check(old *trackingOptions) error {
	const switching = "before disabling tracking for this client, and then re-enabling it with a different mode."
	switch {
	case !o.broadcast && len(o.prefixes) > 0:
		return replyError("ERR PREFIX option requires BCAST mode to be enabled")
	case old != nil && old.broadcast != o.broadcast:
		return replyError("ERR You can't switch BCAST mode on/off " + switching)
	case o.broadcast && (o.optIn || o.optOut):
		return replyError("ERR OPTIN and OPTOUT are not compatible with BCAST")
	case o.optIn && o.optOut:
		return replyError("ERR You can't specify both OPTIN mode and OPTOUT mode")
	case old != nil && (o.optIn && old.optOut || o.optOut && old.optIn):
		return replyError("ERR You can't switch OPTIN/OPTOUT mode " + switching)
	}
	for i, prefix := range o.prefixes {
		if old != nil {
			if err := checkOverlap(prefix, "an existing", old.prefixes); err != nil {
				return err
			}
		}
		if err := checkOverlap(prefix, "another provided", o.prefixes[i+1:]); err != nil {
			return err
		}
	}
	return nil
}

func checkOverlap(prefix, which string, others []string) error {
	for _, other := range others {
		if strings.HasPrefix(prefix, other) || strings.HasPrefix(other, prefix) {
			return errorf("ERR Prefix '%s' overlaps with %s prefix '%s'. Prefixes for a single client must not overlap.",
				quoteArg([]byte(prefix), len(prefix)), which, quoteArg([]byte(other), len(other)))
		}
	}
	return nil
}

func clientTracking(c *call) error {
	options, table := &trackingOptions{}, &c.server.messaging.tracking
	if err := options.parse(c, c.args[3:]); err != nil {
		return err
	}
	switch old := c.client.messaging.tracker.options.Load(); {
	case is(c.args[2], "ON"):
		if err := options.check(old); err != nil {
			return err
		}
		if options.broadcast && len(options.prefixes) == 0 {
			options.prefixes = []string{""}
		}
		if old != nil {
			options.prefixes = append(options.prefixes, old.prefixes...)
		}
		slices.Sort(options.prefixes)
		options.prefixes = slices.Compact(options.prefixes)
		c.client.noteProtocol() // An EXEC may have changed it.
		table.enable(c.client, options)
	case is(c.args[2], "OFF"):
		table.disable(c.client)
	default:
		return errSyntax
	}
	c.out.OK()
	return nil
}

func clientCaching(c *call) error {
	tracker := &c.client.messaging.tracker
	switch options, yes := tracker.options.Load(), is(c.args[2], "YES"); {
	case options == nil:
		return replyError("ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode enabled")
	case !yes && !is(c.args[2], "NO"):
		return errSyntax
	case yes && !options.optIn:
		return replyError("ERR CLIENT CACHING YES is only valid when tracking is enabled in OPTIN mode.")
	case !yes && !options.optOut:
		return replyError("ERR CLIENT CACHING NO is only valid when tracking is enabled in OPTOUT mode.")
	}
	tracker.cachingGiven.Store(true)
	c.out.OK()
	return nil
}

func clientGetRedirect(c *call) error {
	c.out.Int64(c.client.trackingRedirect())
	return nil
}

func clientTrackingInfo(c *call) error {
	tracker := &c.client.messaging.tracker
	flags, prefixes := []string{"off"}, []string(nil)
	if o := tracker.options.Load(); o != nil {
		flags, prefixes = []string{"on"}, o.prefixes
		given := tracker.cachingGiven.Load()
		for _, flag := range []struct {
			name string
			set  bool
		}{
			{"bcast", o.broadcast}, {"optin", o.optIn}, {"caching-yes", o.optIn && given}, {"optout", o.optOut},
			{"caching-no", o.optOut && given}, {"noloop", o.noLoop}, {"broken_redirect", tracker.redirectBroken.Load()},
		} {
			if flag.set {
				flags = append(flags, flag.name)
			}
		}
	}
	c.out.Map(3)
	c.out.BulkString("flags")
	c.out.Set(len(flags))
	c.bulkStrings(flags...)
	c.intField("redirect", c.client.trackingRedirect())
	c.out.BulkString("prefixes")
	c.out.Strings(prefixes...)
	return nil
}
