package engine

import (
	"context"
	"log/slog"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/kubeevents"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
)

// narrate prints a line for an event that an operator may want to see. Its sequence number leads to
// the whole story in the log.
func (e *Engine) narrate(event *pb.Event) {
	ctx := context.Background()
	level, worthALine := levelOf(event)
	if !worthALine || !e.config.Logger.Enabled(ctx, level) {
		return
	}
	kind := describe.EventKind(event)
	if decision := event.GetDecision(); decision != nil {
		kind = describe.DecisionKind(decision)
	}
	e.config.Logger.LogAttrs(ctx, level, describe.Event(event, kubeevents.Names(e.view())), slog.Uint64("seq", event.Seq), slog.String("kind", kind))
}

func levelOf(event *pb.Event) (slog.Level, bool) {
	switch kind := event.Kind.(type) {
	case *pb.Event_Decision:
		return decisionLevel(kind.Decision), true
	case *pb.Event_Outcome:
		if kind.Outcome.Error != "" || len(kind.Outcome.Shortages) > 0 {
			return slog.LevelWarn, true
		}
		return slog.LevelDebug, true
	case *pb.Event_CloudHealth:
		if kind.CloudHealth.Error != "" {
			return slog.LevelWarn, true
		}
		return slog.LevelInfo, true
	case *pb.Event_Quarantine:
		if kind.Quarantine.Lifted {
			return slog.LevelInfo, true
		}
		return slog.LevelError, true
	case *pb.Event_LogHealth:
		return slog.LevelError, true
	case *pb.Event_Epoch, *pb.Event_Settings, *pb.Event_Interruption, *pb.Event_ZoneShifts:
		return slog.LevelInfo, true
	case *pb.Event_Proposal, *pb.Event_Sync:
		return slog.LevelDebug, true
	default:
		return 0, false
	}
}

func decisionLevel(d *pb.Decision) slog.Level {
	if d.GetJudgeRoll().GetHalt() != nil || d.GetLearnSize() != nil && model.NotablySmaller(d.Reasons) {
		return slog.LevelWarn
	}
	switch d.Kind.(type) {
	case *pb.Decision_TakeMeasure, *pb.Decision_Warn:
		return slog.LevelWarn
	case *pb.Decision_UpdateClaim, *pb.Decision_UpdatePool, *pb.Decision_Reserve, *pb.Decision_Release, *pb.Decision_Admit,
		*pb.Decision_Keep, *pb.Decision_Wait, *pb.Decision_UpdateOverlay, *pb.Decision_UpdateBuffer:
		return slog.LevelDebug
	default:
		return slog.LevelInfo
	}
}
