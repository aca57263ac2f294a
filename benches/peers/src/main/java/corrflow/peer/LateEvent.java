package corrflow.peer;

import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.util.OutputTag;

/** An event that came too late for its job. */
public final class LateEvent {
    static final OutputTag<LateEvent> TAG = new OutputTag<>("late", Types.POJO(LateEvent.class));

    public Scope scope;
    public byte role;
    public String id;
    public long time;
    public long watermark;

    static LateEvent of(Scope scope, Event event, long watermark) {
        LateEvent late = new LateEvent();
        late.scope = scope;
        late.role = event.role;
        late.id = event.id;
        late.time = event.time;
        late.watermark = watermark;
        return late;
    }
}
